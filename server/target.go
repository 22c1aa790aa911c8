package server

import (
	"net/http"
	"path"
	"regexp"
	"strings"
)

// A target is a request as patterns see it.
//
// Routers disagree on what a path means: some ignore letter case or extra slashes,
// some resolve dot segments, and some take %2F for a slash. So a path has several
// spellings, and the request is held to the strictest result that any of them gets.
type target struct {
	request *http.Request
	paths   [5]spelling
	count   int
	stray   bool // it is held to the patterns of every host: see Config.AnyHost
}

type spelling struct {
	text    string
	escaped bool
	exact   bool // letter case and each slash count
}

// pathParameters are dropped by servlet containers, as in /login;jsessionid=1.
var pathParameters = regexp.MustCompile(`;[^/]*`)

func (s *settings) target(r *http.Request) target {
	t := target{request: r}
	t.stray = s.anyHost && !anyMustMatch(s.hosted, &t, r.Host)
	return t
}

// spellings returns the readings of the path, the most thoroughly cleaned first.
func (t *target) spellings() []spelling {
	if t.count == 0 {
		u := t.request.URL
		plain := u.Path
		if strings.ContainsAny(plain, `;\`) {
			plain = pathParameters.ReplaceAllString(strings.ReplaceAll(plain, `\`, "/"), "")
		}
		t.paths[0], t.count = spelling{text: cleanPath(plain)}, 1
		sent := u.EscapedPath()
		if u.RawPath != "" || t.paths[0].text != u.Path {
			t.paths[1] = spelling{text: cleanPath(u.Path)}
			t.paths[2] = spelling{text: cleanPath(sent), escaped: true}
			t.paths[3] = spelling{text: sent, escaped: true}
			t.count = 4
		}
		t.paths[t.count] = spelling{text: sent, escaped: true, exact: true}
		t.count++
	}
	return t.paths[:t.count]
}

// next splits off the first segment, which is empty if there is none.
func (s spelling) next() (segment string, rest spelling) {
	text := strings.TrimPrefix(s.text, "/")
	if !s.exact {
		text = strings.TrimLeft(text, "/")
	}
	segment, _, _ = strings.Cut(text, "/")
	s.text = text[len(segment):]
	if s.escaped {
		segment = unescape(segment)
	}
	return segment, s
}

// endpoint is the same for all spellings of a path.
func (t *target) endpoint() string { return strings.ToLower(t.spellings()[0].text) }

func cleanPath(p string) string {
	if !strings.HasPrefix(p, "/") {
		p = "/" + p
	}
	return path.Clean(p)
}
