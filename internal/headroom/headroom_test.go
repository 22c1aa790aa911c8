package headroom

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOf(t *testing.T) {
	assert.Equal(t, Headroom{3, 70}, Of(http.Header{"X-Ratelimit-Remaining": {"3"}, "X-Ratelimit-Reset": {"70"}}))
	assert.Equal(t, Endless, Of(http.Header{"X-Ratelimit-Remaining": {"many"}}))
	assert.Equal(t, Endless, Of(nil))
}

func TestTighter(t *testing.T) {
	tightestFirst := []Headroom{{0, 90}, {0, 60}, {1, 600}, Endless}
	for i, a := range tightestFirst {
		for j, b := range tightestFirst {
			assert.Equal(t, i < j, a.Tighter(b), "%v, %v", a, b)
		}
	}
}
