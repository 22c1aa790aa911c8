package rulesfile

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/pacer/server"
)

var (
	keyJoiner = regexp.MustCompile(`(?i)[+,|&]|\sand\s`)
	// claimSyntax finds "header:X-Tenant" and "query:user", and what is missing from them.
	claimSyntax = regexp.MustCompile(`(?i)^(?:(header)s?|query(?:[ _-]?(?:param(?:eter)?|string))?|param(?:eter)?)(?:\s*[:=]\s*|\s+|$)(.*)$`)
	// A name that no request sends would quietly count everyone by address, so a stray sign is an error.
	querySyntax = regexp.MustCompile(`^[$@]?\w+([.-]\w+|\[\w*\])*$`)
)

// A claim is a value in a request that a rule counts by.
type claim struct {
	inHeader bool // or else in the query
	name     string
}

func (c claim) String() string {
	if c.inHeader {
		return "header:" + c.name
	}
	return "query:" + c.name
}

// several is the value of all requests that claim more than one, since the upstream could take
// any. Counted by address, each address would have guesses of its own at a user's password.
// No request can claim it, for claims are in lower case.
const several = "SEVERAL"

// value is the same for all that an upstream may read as one: in a login form, "Alice " is alice.
func (c claim) value(r *http.Request) (value string) {
	for _, sent := range c.values(r) {
		switch sent = strings.ToLower(strings.TrimSpace(sent)); {
		case value == "":
			value = sent
		case sent != value && sent != "":
			return several
		}
	}
	return value
}

func (c claim) values(r *http.Request) (values []string) {
	switch {
	case c.inHeader && c.name == "Host": // which net/http keeps apart
		return []string{r.Host}
	case c.inHeader:
		return r.Header[c.name]
	}
	// URL.Query drops what an upstream may read: a parameter beside a semicolon, and all of a very long query.
	for parameter := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, sent, _ := strings.Cut(parameter, "=")
		if name, _ = url.QueryUnescape(name); strings.EqualFold(name, c.name) { // a malformed name is not ours
			plain, _ := url.QueryUnescape(sent) // a malformed value counts as it was sent
			values = append(values, cmp.Or(plain, sent))
		}
	}
	return values
}

// readKey takes "header:X-Tenant+endpoint" and [{header: X-Tenant}, endpoint] alike.
func (r *rule) readKey(n node) {
	var others []string
	for _, part := range keyParts(n) {
		match := claimSyntax.FindStringSubmatch(part)
		switch {
		case match == nil:
			others = append(others, part)
		case r.KeyFunc != nil:
			n.failf("a key can have one header or query parameter: give the other a rule of its own")
		default:
			c := readClaim(n, match[1] != "", match[2])
			r.KeyFunc, r.claim = c.value, c.String()
		}
	}
	if r.KeyFunc != nil && len(others) == 0 {
		return
	}
	if err := r.Key.UnmarshalText([]byte(strings.Join(others, "+"))); err != nil {
		n.failf("%v; or use header:NAME or query:NAME", err)
	}
	if r.KeyFunc != nil && r.Key&(server.ByCaller|server.Global) != 0 {
		n.failf("%s can be combined only with address and endpoint", r.claim)
	}
}

func keyParts(n node) (parts []string) {
	for _, item := range n.items() {
		if item.Kind == yaml.MappingNode {
			for _, e := range item.entries(foldName) {
				parts = append(parts, e.name+":"+e.text())
			}
			continue
		}
		for _, part := range keyJoiner.Split(item.text(), -1) {
			parts = append(parts, strings.TrimSpace(part))
		}
	}
	return parts
}

// readClaim does not quote a bad name, which may go on with a credential.
func readClaim(n node, inHeader bool, name string) claim {
	switch {
	case inHeader && headerSyntax.MatchString(name) && isWord(name[len(name)-1]):
		return claim{true, http.CanonicalHeaderKey(name)}
	case inHeader:
		n.failf("header: must be followed by the name of a header and no more, as in header:X-Tenant")
	case !querySyntax.MatchString(name):
		n.failf("query: must be followed by the name of a parameter and no more, as in query:user")
	}
	return claim{name: name}
}

// keyText is the key as the file could give it.
func (r *rule) keyText() string {
	switch {
	case r.claim == "":
		return r.Key.String()
	case r.Key == 0:
		return r.claim
	}
	return r.claim + "+" + r.Key.String()
}
