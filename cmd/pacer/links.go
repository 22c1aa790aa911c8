package main

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// linkPart matches a Link header's targets, and the quoted strings in which a < begins none (RFC 8288).
var linkPart = regexp.MustCompile(`<[^>]*>|"(?:[^"\\]|\\.)*"`)

// relocate points each Location and Link that leads to the upstream at root, the
// URL at which the client reaches it through us. A client that followed the
// original would go around us. With no root, they become paths.
func (u upstreamURL) relocate(header http.Header, root string) {
	for i, location := range header["Location"] {
		header["Location"][i] = u.throughUs(location, root)
	}
	for i, links := range header["Link"] {
		header["Link"][i] = linkPart.ReplaceAllStringFunc(links, func(part string) string {
			if part[0] != '<' {
				return part
			}
			return "<" + u.throughUs(part[1:len(part)-1], root) + ">"
		})
	}
}

// throughUs leaves a link to another host as it is. In any other, the rest of the
// query and the fragment stay as they were written, for they may be signed or a template.
func (u upstreamURL) throughUs(link, root string) string {
	place, tail := link, ""
	if i := strings.IndexAny(link, "?#{"); i >= 0 {
		place, tail = link[:i], link[i:]
	}
	to, err := url.Parse(place)
	if err != nil {
		return link
	}
	if !isRelative(to) && !u.isOriginOf(to) {
		return link
	}
	return u.placeThroughUs(place, to, root) + u.withoutOwnQuery(tail)
}

func isRelative(link *url.URL) bool { return link.Scheme == "" && link.Host == "" }

// placeThroughUs returns a place on the upstream unchanged if it leads through us already, or if we do not serve it.
func (u upstreamURL) placeThroughUs(place string, to *url.URL, root string) string {
	rest, served := u.below(to)
	switch {
	case isRelative(to) && (u.base() == "" || !strings.HasPrefix(place, "/")):
		return place
	case !served && isRelative(to) && root != "":
		return u.url.Scheme + "://" + u.url.Host + place // on us, the same path is another resource
	case !served:
		return place
	case root == "":
		return "/" + strings.TrimLeft(rest, "/") // a second slash would make a host of the first segment
	}
	return root + rest
}

// withoutOwnQuery takes the parameters of --upstream out of a link's query and
// fragment. They are added to each request, and may be a key that clients should not see.
func (u upstreamURL) withoutOwnQuery(tail string) string {
	if u.url.RawQuery == "" || !strings.HasPrefix(tail, "?") {
		return tail
	}
	query, _, _ := strings.Cut(tail[1:], "#")
	ours := u.url.Query()
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		parameter, _ = url.QueryUnescape(parameter) // a malformed one is not ours
		name, value, _ := strings.Cut(parameter, "=")
		return slices.Contains(ours[name], value)
	})
	return "?" + strings.Join(kept, "&") + tail[1+len(query):]
}
