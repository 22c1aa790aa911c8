package main

import (
	"maps"
	"net/http/httputil"
	"strings"

	"example.com/pacer/internal/rulesfile"
)

// isForwardingHeader matches what a service believes because a proxy is taken to
// have said it. CGI and its heirs read an underscore as a hyphen.
func isForwardingHeader(name string, _ []string) bool {
	if !strings.HasPrefix(name, "X") { // it is canonical
		return false
	}
	name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
	return name == "x-real-ip" || strings.HasPrefix(name, "x-forwarded-")
}

// setForwardingHeaders tells the upstream who is asking. What the request itself
// says of that is passed on only if a trusted proxy sent it.
func setForwardingHeaders(r *httputil.ProxyRequest, file *rulesfile.File) {
	if !file.Trusts(r.In) {
		maps.DeleteFunc(r.Out.Header, isForwardingHeader)
		r.Out.Header.Del(file.Config.AddressHeader)
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}
