package request

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func routeOf(method, path string) Route { return NewTarget(method, path, 0).Route }

func groupOf(method, path string, bytes int64) Group {
	return new(NewTarget(method, path, bytes)).Group()
}

func TestRoutesFoldIDs(t *testing.T) {
	assert.Equal(t, routeOf("GET", "/v1/items/7"), routeOf("GET", "/v1//items/3f2a-99/"))
	assert.NotEqual(t, routeOf("GET", "/v1/items/7"), routeOf("GET", "/v2/items/7"))
	assert.NotEqual(t, routeOf("GET", "/v1/items/7"), routeOf("PUT", "/v1/items/7"))
	assert.NotEqual(t, routeOf("GET", "/api/v3/search/code").Area, routeOf("GET", "/api/v3/repos/code").Area)
}

func TestJoinKeepsWhatRequestsHaveInCommon(t *testing.T) {
	comments := groupOf("POST", "/issues/1/comments", 90).Join(groupOf("POST", "/issues/2/comments", 400))
	assert.True(t, comments.Holds(groupOf("POST", "/issues/3/comments", 0)))
	assert.False(t, comments.Holds(groupOf("GET", "/issues/1/comments", 0)))
	assert.False(t, comments.Holds(groupOf("POST", "/issues/1/comments", 1<<20)))

	writes := comments.Join(groupOf("DELETE", "/labels/bug", 0))
	assert.True(t, writes.Holds(groupOf("PATCH", "/pulls/9", 0)))
	assert.False(t, writes.Holds(groupOf("GET", "/pulls/9", 0)))
	assert.True(t, Group{}.Holds(writes))
}
