package main

import (
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// aim returns r with a target relative to the upstream's path, and the URL at
// which r's client finds that path through the proxy.
//
// A client that has us as its HTTP_PROXY names a whole URL. If that is another
// API's, to forward the request would hand that API's credential to the upstream.
func (u upstreamURL) aim(r *http.Request) (_ *http.Request, root string, _ error) {
	if !r.URL.IsAbs() || r.URL.Opaque != "" || isOwnAddress(r) {
		return r, clientRoot(r), nil
	}
	rest, served := u.below(r.URL)
	if !served || !u.isOriginOf(r.URL) {
		return nil, "", &requestError{http.StatusMisdirectedRequest, fmt.Sprintf(
			"This proxy serves only %s://%s%s, and did not send your request for %q. Use it as the API's base URL, not as HTTP_PROXY.",
			u.url.Scheme, u.url.Host, strings.Repeat("/...", min(len(u.base()), 1)), r.URL.Host)}
	}
	aimed, target := *r, *r.URL
	target.Path, _ = url.PathUnescape(rest) // it was escaped by package url
	target.RawPath, aimed.URL = rest, &target
	return &aimed, clientRoot(r) + u.base(), nil
}

// clientRoot is the proxy's URL as r's client knows it, which may be through another that adds TLS.
func clientRoot(r *http.Request) string {
	switch {
	case r.Host == "":
		return ""
	case strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https"):
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// isOwnAddress reports whether r's target is the address at which it came in.
func isOwnAddress(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return ok && address(local.String()).serves(r.URL)
}
