package request

import (
	"iter"
	"net/url"
	"slices"
	"strings"
)

// The lists below err on the short side. A credential that is missed only makes
// two callers share a scope. A value that is taken for one, but changes with
// each request, would give every request a scope of its own, and so no pacing.

// keySuffixes end the names of headers and query parameters that carry an API
// key, in lower case and without separators. Other names that end in "key" or
// "token", such as Idempotency-Key and page_token, change with each request.
var keySuffixes = []string{
	"apikey", "appkey", "authkey", "accesskey", "applicationkey", "subscriptionkey", "functionskey", "secretkey",
	"clientkey", "consumerkey", "developerkey", "masterkey", "servicekey",
	"apitoken", "apptoken", "authtoken", "accesstoken", "privatetoken", "servertoken", "subscriptiontoken", "vaulttoken",
	"accounttoken", "developertoken", "usertoken",
	"clientid", "appid", "apikeyid",
	"fastlykey", "circletoken", "consultoken", "figmatoken", "jobtoken", "riottoken",
}

var (
	// signerParams say who signed a request, in SigV4, OAuth 1, Digest, Hawk,
	// EdgeGrid and HTTP Signatures.
	signerParams = []string{"credential", "oauth_consumer_key", "oauth_token", "username", "id", "keyid", "client_token"}

	// signatureParams show that the rest of a header changes with each request,
	// as does any name that ends in "signature".
	signatureParams = []string{"sig", "mac", "nonce", "response"}
)

// isAuthorization reports whether a header holds a scheme and its credentials.
func isAuthorization(name string) bool {
	is := func(known string) bool {
		return len(name) == len(known) && (name == known || strings.EqualFold(name, known))
	}
	return is("Authorization") || is("X-Authorization")
}

// credentialsInURL yields the parts of u that say who is calling.
func credentialsInURL(u *url.URL, yield func(string)) {
	for param := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(param, "="); isKeyParam(name, value) {
			yield(value)
		}
	}
	if u.User != nil {
		yield(u.User.String())
	}
}

// isKeyParam tells a credential in a query from what is being looked up, such
// as ?key=colour or ?appid=440.
func isKeyParam(name, value string) bool {
	const minBareKey = 24
	if name == "key" {
		return len(value) >= minBareKey
	}
	return namesKey(name) && (!endsInLetters(name, "id") || !isNumber(value))
}

func namesKey(name string) bool {
	// Most names are ruled out at a glance, which matters on every request.
	if !endsInLetters(name, "key") && !endsInLetters(name, "token") && !endsInLetters(name, "id") {
		return false
	}
	return slices.ContainsFunc(keySuffixes, func(suffix string) bool { return endsInLetters(name, suffix) })
}

// endsInLetters reports whether name ends in suffix, apart from case and separators.
func endsInLetters(name, suffix string) bool {
	for i, j := len(name)-1, len(suffix)-1; i >= 0; i-- {
		switch c := name[i]; {
		case c == '-' || c == '_':
		case c|0x20 != suffix[j]:
			return false
		case j == 0:
			return true
		default:
			j--
		}
	}
	return false
}

// authorizedAs yields the lasting part of an Authorization header: all of a
// token, but only the signer of a signature.
func authorizedAs(value string, yield func(string)) {
	if token, ok := strings.CutPrefix(value, "Bearer "); ok { // the usual case, at no cost
		yield(strings.TrimSpace(token))
		return
	}
	scheme, rest, hasScheme := strings.Cut(value, " ")
	if !hasScheme {
		scheme, rest = "", unescapeParams(value)
	}
	rest = strings.TrimSpace(rest)
	is := func(name string) bool { return strings.EqualFold(scheme, name) }
	switch {
	case is("Bearer") || is("Basic"):
		yield(rest)
	case is("Negotiate") || is("NTLM"):
		// Each token is made for one handshake.
	case isSigned(rest):
		for name, signer := range authParams(rest) {
			if strings.EqualFold(name, "credential") {
				signer, _, _ = strings.Cut(signer, "/") // SigV4 adds the date
			}
			if containsFold(signerParams, name) {
				yield(signer)
			}
		}
	case !hasScheme:
		yield(value)
	case endsInSignature(scheme, rest):
		signer, _, _ := strings.Cut(rest, ":")
		yield(signer)
	default:
		yield(rest)
	}
}

// unescapeParams undoes the escaping of name=value pairs that are sent as one word.
func unescapeParams(value string) string {
	if params, err := url.PathUnescape(value); err == nil {
		return params
	}
	return value
}

// endsInSignature tells "id:signature" and "id:signature:time" from "id:secret".
// A signature is most often in base64.
func endsInSignature(scheme, rest string) bool {
	colons := strings.Count(rest, ":")
	return colons > 1 || colons == 1 && (strings.HasSuffix(rest, "=") || strings.Contains(strings.ToLower(scheme), "hmac"))
}

func isSigned(params string) bool {
	for name := range authParams(params) {
		if containsFold(signatureParams, name) || endsInLetters(name, "signature") {
			return true
		}
	}
	return false
}

// authParams iterates over name=value pairs, whose values may be quoted.
func authParams(params string) iter.Seq2[string, string] {
	const separators = ", ;&"
	return func(yield func(name, value string) bool) {
		for {
			name, rest, ok := strings.Cut(params, "=")
			if !ok {
				return
			}
			value := rest
			if quoted, ok := strings.CutPrefix(rest, `"`); ok {
				value, params, _ = strings.Cut(quoted, `"`)
			} else if end := strings.IndexAny(rest, separators); end >= 0 {
				value, params = rest[:end], rest[end:]
			} else {
				params = ""
			}
			if !yield(strings.Trim(name, separators), value) {
				return
			}
		}
	}
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
