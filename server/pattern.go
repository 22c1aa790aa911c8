package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A pattern has the syntax of [http.ServeMux], but matches more loosely. The
// router behind the limiter may be any, so whatever one of them could take for
// the same path must count as that path.
type pattern struct {
	text         string
	method, host string
	segments     []string // empty for a wildcard
	subtree      bool     // more segments may follow
	slash        bool     // it ends in {$}
}

// parsePatterns also returns the text at fault, if there is an error.
func parsePatterns(texts []string) (_ []pattern, bad string, _ error) {
	var patterns []pattern
	for _, text := range texts {
		p, err := parsePattern(text)
		if err != nil {
			return nil, text, err
		}
		patterns = append(patterns, p)
	}
	return patterns, "", nil
}

func parsePattern(text string) (pattern, error) {
	p := pattern{text: text}
	fields := strings.Fields(text)
	if len(fields) == 2 && !strings.Contains(fields[0], "/") {
		p.method, fields = strings.ToUpper(fields[0]), fields[1:]
	}
	if len(fields) != 1 {
		return p, fmt.Errorf("pattern %q: %s", text, wantPattern)
	}
	host, rest, _ := strings.Cut(fields[0], "/")
	if err := checkSlips(p.method, host, "/"+rest); err != nil {
		return p, fmt.Errorf("pattern %q: %w", text, err)
	}
	if err := checkSyntax(strings.TrimSpace(p.method + " " + fields[0])); err != nil {
		return p, err
	}

	p.host = hostname(host)
	p.subtree = strings.HasSuffix(fields[0], "/") || strings.HasSuffix(rest, "...}")
	p.slash = strings.HasSuffix(rest, "{$}")
	for segment := range strings.SplitSeq(rest, "/") {
		switch {
		case segment == "" || segment == "{$}" || strings.HasSuffix(segment, "...}"):
		case segment[0] == '{':
			p.segments = append(p.segments, "")
		default:
			p.segments = append(p.segments, unescape(segment))
		}
	}
	return p, nil
}

func anyMustMatch(patterns []pattern, t *target, host string) bool {
	for i := range patterns {
		if patterns[i].mustMatch(t, host) {
			return true
		}
	}
	return false
}

// mustMatch reports whether, on host, p matches however t's path is read.
func (p *pattern) mustMatch(t *target, host string) bool {
	return p.isFor(host) && !slices.ContainsFunc(t.spellings(), func(path spelling) bool { return !p.matches(t, path) })
}

func (p *pattern) isFor(host string) bool {
	return p.host == "" || p.host == host || strings.EqualFold(p.host, hostname(host))
}

// mayMatch reports whether p matches some reading of t's path.
func (p *pattern) mayMatch(t *target) bool {
	return slices.ContainsFunc(t.spellings(), func(path spelling) bool { return p.matches(t, path) })
}

// matches leaves the host to isFor.
func (p *pattern) matches(t *target, path spelling) bool {
	if !p.matchesMethod(t.request.Method, path.exact) {
		return false
	}
	for _, want := range p.segments {
		var segment string
		if segment, path = path.next(); segment == "" {
			return false
		}
		if want != "" && segment != want && (path.exact || !strings.EqualFold(segment, want)) {
			return false
		}
	}
	switch {
	case p.subtree:
		return true
	case path.exact:
		return path.text == "" || path.text == "/" && p.slash
	}
	return strings.TrimLeft(path.text, "/") == ""
}

func (p *pattern) matchesMethod(method string, exact bool) bool {
	if p.method == "" {
		return true
	}
	if !exact {
		method = strings.ToUpper(method)
	}
	return p.method == method || p.method == http.MethodGet && method == http.MethodHead
}

func unescape(segment string) string {
	if plain, err := url.PathUnescape(segment); err == nil {
		return plain
	}
	return segment
}

func hostname(host string) string {
	return strings.TrimSuffix((&url.URL{Host: host}).Hostname(), ".")
}
