package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRelocate(t *testing.T) {
	const us = "http://us.test"
	for _, c := range []struct{ upstream, root, link, want string }{
		{"http://app.test:9000", "", "http://APP.test:9000/a%2Fb?x=1#y", "/a%2Fb?x=1#y"},
		{"http://app.test/", "", "http://app.test", "/"},
		{"http://app.test", "", "http://app.test//other.test/", "/other.test/"},
		{"http://app.test", "", `http://app.test/\other.test/`, "/%5Cother.test/"},
		{"http://app.test/v1", "", "http://app.test/v1/a", "/a"},
		{"http://app.test/v1/", "", "/v1?page=2", "/?page=2"},
		{"http://app.test/v1", "", "/v10/a", "/v10/a"},
		{"http://app.test/v1", "", "v1/a", "v1/a"},
		{"http://app.test", "", "https://app.test/a", "https://app.test/a"},
		{"http://app.test", "", "http://other.test/a", "http://other.test/a"},
		{"http://app.test", "", "", ""},

		{"https://api.test", us, "https://api.test:443/a?b=1,2;c", us + "/a?b=1,2;c"},
		{"https://api.test", us, "http://api.test/a", us + "/a"},
		{"https://api.test", us, "//api.test/a", us + "/a"},
		{"https://api.test", us, "https://api.test/users{?since}", us + "/users{?since}"},
		{"https://api.test", us, "https://api.test:8443/a", "https://api.test:8443/a"},
		{"https://api.test", us, "https://api.test.other.test/a", "https://api.test.other.test/a"},
		{"https://api.test", us, "/a", "/a"},
		{"https://api.test/v1", us, "/v1/a", us + "/a"},
		{"https://api.test/v1", us, "/login", "https://api.test/login"},
		{"https://api.test?key=S%2FECRET", us, "https://api.test/a?key=S/ECRET&page=2#top", us + "/a?page=2#top"},
		{"https://api.test?key=SECRET", us, "/a?key=SECRET&page=2", "/a?page=2"},
		{"https://api.test/v1?key=SECRET", us, "?page=2&key=SECRET", "?page=2"},
		{"https://api.test/v1?key=SECRET", us, "a?page=2&key=SECRET", "a?page=2"},
		{"https://api.test/v1?key=SECRET", us, "/v2/a?page=2&key=SECRET", "https://api.test/v2/a?page=2"},
		{"https://api.test/v1?key=SECRET", "", "https://api.test/v2/a?page=2&key=SECRET", "https://api.test/v2/a?page=2"},
	} {
		var upstream upstreamURL
		require.NoError(t, upstream.UnmarshalText([]byte(c.upstream)))
		const links = `<%s>; rel="next"; title="a \" <https://api.test/>", <%[1]s>; rel=last`
		header := http.Header{"Location": {c.link}, "Link": {"<other>", fmt.Sprintf(links, c.link)}}
		upstream.relocate(header, c.root)
		assert.Equal(t, http.Header{"Location": {c.want}, "Link": {"<other>", fmt.Sprintf(links, c.want)}}, header, c)
	}
}

func TestPagingStaysInsideTheProxy(t *testing.T) {
	upstream := startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v3/old" {
			http.Redirect(w, r, "http://"+r.Host+"/v3/items", http.StatusMovedPermanently)
			return
		}
		w.Header().Set("Link", "<http://"+r.Host+`/v3/items?page=2>; rel="next"`)
	})
	p := startProxy(t, upstream+"/v3")
	got := get(t, p.url+"/old")
	assert.Equal(t, p.url+"/items", got.Request.URL.String())
	assert.Equal(t, "<"+p.url+`/items?page=2>; rel="next"`, got.Header.Get("Link"))
	assert.Contains(t, get(t, p.url, "X-Forwarded-Proto", "https").Header.Get("Link"), "<https"+p.url[4:])

	asHTTPProxy := readAnswer(t, p.dial("GET "+upstream+"/v3/items HTTP/1.1\r\nHost: a\r\n\r\n"))
	assert.Equal(t, "<"+upstream+`/v3/items?page=2>; rel="next"`, asHTTPProxy.Header.Get("Link"))
}
