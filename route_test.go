package pacer

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/internal/request"
)

func newPath(method, urlPath string) path { return request.NewTarget(method, urlPath, 0).Route }

func TestAnUnseenPathBorrowsFromTheNearest(t *testing.T) {
	var rs routes
	for _, known := range []string{"/search/code", "/repos/go/go/issues", "/repos/go/go/pulls"} {
		rs.own(new(newPath("GET", known)))
	}
	for unseen, want := range map[string]int{"/search/issues": 0, "/repos/x/y/pulls": 2, "/repos/x/y/issues/4": 1} {
		assert.Same(t, &rs[want], rs.nearest(new(newPath("GET", unseen))), unseen)
	}
}
