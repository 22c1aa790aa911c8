package request

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzCredentials(f *testing.F) {
	f.Add("Authorization", "Bearer alice", "")
	f.Add("Authorization", `OAuth oauth_token="a, oauth_signature=`, "key=")
	f.Add("Authorization", "AWS4-HMAC-SHA256 Credential=a/b, Signature=c", "")
	f.Add("x_api-KEY", "k", "api_key=1&&=&access_token")
	f.Fuzz(func(t *testing.T, name, value, query string) {
		parts := func(req *http.Request) (found []string) {
			Credentials(req, func(part string) { found = append(found, part) })
			return found[1:] // after the host
		}
		req := &http.Request{URL: &url.URL{Scheme: "https", Host: "h", RawQuery: query}, Header: http.Header{name: {value}}}
		found := parts(req)
		for _, part := range found {
			assert.NotEmpty(t, part)
			assert.True(t, strings.Contains(value+unescapeParams(strings.TrimSpace(value)), part) || strings.Contains(query, part), "%q is made up", part)
		}
		req.Header["X-Request-Id"] = append(req.Header["X-Request-Id"], value)
		assert.Equal(t, found, parts(req), "another header changed the credential")
	})
}

func FuzzJWT(f *testing.F) {
	f.Add("eyJhIjoxfQ.eyJpc3MiOiJhIn0.c2ln")
	f.Add("eyJraWQiOjF9.bnVsbA.")
	f.Fuzz(func(t *testing.T, token string) {
		var cache jwtCache
		bearer := cache.bearer(token)
		assert.Equal(t, bearer, cache.bearer(token), "the cache changed the answer")
		if bearer != token {
			assert.Equal(t, bearer, cache.bearer(token[:strings.LastIndex(token, ".")]+".other"), "the signature counts")
		}
	})
}

func TestEveryKindOfTenantIsRecognised(t *testing.T) {
	for _, kind := range tenancies {
		for _, ending := range []string{"", "-Id", "ID", "_name", "-Slug"} {
			assert.Equal(t, kind, tenancyIn("X-"+strings.ToUpper(kind)+ending))
		}
	}
}
