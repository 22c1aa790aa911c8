package explain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/internal/request"
)

func TestWhom(t *testing.T) {
	for _, c := range []struct {
		method, path string
		traits       []request.Trait
		want         string
	}{
		{"GET", "/search/hush", nil, "all requests"},
		{"PUT", "/search/hush", []request.Trait{request.Write}, "writes"},
		{"GET", "/v3/search/hush", []request.Trait{request.Write, request.Method, request.Area}, "GET /search"},
		{"POST", "/channels/7/hush", []request.Trait{request.Area, request.Path, request.ID}, `/channels, route #\w{4}, id #\w{4}`},
		{"HUSH", "/hush", []request.Trait{request.Method, request.Area}, `area #\w{4}`},
		{"POST", "/models/hush:generate", []request.Trait{request.Model}, `model #\w{4}`},
		{"GET", "/users", []request.Trait{request.ID}, "some requests"},
	} {
		target := request.NewTarget(c.method, c.path, 0)
		var g request.Group
		for _, trait := range c.traits {
			g[trait] = target.Group()[trait]
		}
		assert.Regexp(t, "^"+c.want+"$", Whom(g, &Models{}))
	}
}

func TestAQuotaNamedAfterAKeyIsNotShown(t *testing.T) {
	assert.Equal(t, "core", Name("core"))
	assert.Regexp(t, `^#\w{4}$`, Name("sk-0123456789abcdef0123456789abcdef"))
}
