package request

import (
	"net/http"
	"slices"
	"strings"
)

// A Part is one of the things that make a request's scope.
type Part struct {
	Tenancy string // the kind of tenant that Value names, or empty for a host or a credential
	Value   string
}

// Callers tells who makes a request. The zero value is ready, and safe for concurrent use.
type Callers struct {
	jwts jwtCache
}

// Parts yields each part of req's scope, in no fixed order. A JWT stands for
// its lasting claims, so one that is minted anew is still the same caller.
func (c *Callers) Parts(req *http.Request, yield func(Part)) {
	parts(req, func(p Part) {
		if p.Tenancy == "" {
			p.Value = c.jwts.bearer(p.Value)
		}
		yield(p)
	})
}

// Credentials yields req's host and its credentials as they were sent, in no
// fixed order. They alone name the scope in version 1 of a fleet's record.
func Credentials(req *http.Request, yield func(string)) {
	parts(req, func(p Part) {
		if p.Tenancy == "" {
			yield(p.Value)
		}
	})
}

func parts(req *http.Request, yield func(Part)) {
	host := strings.ToLower(req.URL.Host)
	if req.URL.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	} else {
		host = strings.TrimSuffix(host, ":80")
		yield(Part{Value: req.URL.Scheme})
	}
	yield(Part{Value: host})

	found := false
	credential := func(value string) {
		if value != "" {
			found = true
			yield(Part{Value: value})
		}
	}
	for name, lines := range req.Header {
		if len(lines) == 0 {
			continue
		}
		value := func() string { return strings.TrimSpace(lines[0]) }
		if isAuthorization(name) {
			authorizedAs(value(), credential)
		} else if namesKey(name) {
			credential(value())
		} else if kind := tenancyIn(name); kind != "" && value() != "" {
			yield(Part{kind, value()})
		}
	}
	if !found { // or else a client_id in the query is what is asked about, not who asks
		credentialsInURL(req.URL, credential)
	}
}

// tenancies end the names of headers and claims that say on whose behalf a
// call is made, such as OpenAI-Project, Stripe-Account and Xero-Tenant-Id.
var tenancies = []string{"tenant", "account", "organization", "organisation", "org", "project", "workspace"}

// tenancyIn returns the kind of tenant that a name is for, if any.
func tenancyIn(name string) string {
	if !mayNameTenant(name) {
		return ""
	}
	for _, ending := range [...]string{"id", "name", "slug"} {
		if cut := len(name) - len(ending); cut > 0 && endsInLetters(name[cut:], ending) {
			name = name[:cut]
			break
		}
	}
	if i := slices.IndexFunc(tenancies, func(kind string) bool { return endsInLetters(name, kind) }); i >= 0 {
		return tenancies[i]
	}
	return ""
}

// mayNameTenant rules out most names by their last two letters, which matters on every request.
func mayNameTenant(name string) bool {
	n := len(name)
	if n < len("org") {
		return false
	}
	switch string([]byte{name[n-2] | 0x20, name[n-1] | 0x20}) {
	case "nt", "on", "rg", "ct", "ce", "id", "me", "ug":
		return true
	}
	return false
}
