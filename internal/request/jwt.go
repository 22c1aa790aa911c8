package request

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

// A token that names its subject is known by the claims that say who that is,
// for identity providers add random claims under names of their own. Any other
// is known by all claims but the fleeting, for it may name its caller in any.
var (
	identityClaims = []string{"iss", "sub", "azp", "client_id", "cid", "tid"}

	fleetingClaims   = []string{"iat", "exp", "nbf", "jti", "ts", "sid", "uti", "qsh", "uri", "uris", "url", "path", "method", "htm", "htu", "ath", "body"}
	fleetingSuffixes = []string{"nonce", "hash", "hashalg", "digest", "time", "timestamp", "issuedat", "createdat", "expires", "expiresat", "requestid", "sessionid"}
)

// maxJWT is the size of the headers that most servers accept. A longer token is taken as it is.
const maxJWT = 16 << 10

// A jwtCache remembers the bearers of recent tokens, since most are sent many
// times and decoding one takes as long as the rest of a call. It holds only hashes.
type jwtCache [256]atomic.Pointer[knownJWT]

type knownJWT struct {
	hash   uint64
	bearer string
}

// jwtSeed is random, so that nobody can choose two tokens that collide.
var jwtSeed = maphash.MakeSeed()

// bearer returns what stands for a credential: itself, unless it is a JWT.
func (c *jwtCache) bearer(credential string) string {
	if !strings.HasPrefix(credential, "ey") || len(credential) > maxJWT { // `{"` or `{ ` in base64
		return credential
	}
	hash := maphash.String(jwtSeed, credential)
	slot := &c[hash%uint64(len(c))]
	if known := slot.Load(); known != nil && known.hash == hash {
		return known.bearer
	}
	claims := lastingClaims(credential)
	if len(claims) == 0 {
		return credential
	}
	canonical, _ := json.Marshal(claims) // sorted, and valid as it was just decoded
	bearer := fmt.Sprintf("jwt %x", sha256.Sum256(canonical))
	slot.Store(&knownJWT{hash, bearer})
	return bearer
}

// lastingClaims returns the claims that a token keeps when it is minted anew,
// or none if it is no JWT. The signature is for the server to check.
func lastingClaims(token string) map[string]json.RawMessage {
	sections := strings.SplitN(token, ".", 4)
	if len(sections) != 3 {
		return nil
	}
	claims := decodeSection(sections[1])
	if claims["sub"] != nil {
		maps.DeleteFunc(claims, func(name string, _ json.RawMessage) bool { return !identifies(name) })
		return claims
	}
	maps.DeleteFunc(claims, func(name string, _ json.RawMessage) bool { return fleeting(name) })
	if claims != nil && claims["iss"] == nil { // only the key may tell who signed
		if key := decodeSection(sections[0])["kid"]; key != nil {
			claims["kid"] = key
		}
	}
	return claims
}

func decodeSection(section string) (fields map[string]json.RawMessage) {
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(section, "="))
	if err != nil || json.Unmarshal(text, &fields) != nil {
		return nil
	}
	return fields
}

func identifies(claim string) bool {
	return slices.Contains(identityClaims, claim) || namesKey(claim) || tenancyIn(claim) != ""
}

func fleeting(claim string) bool {
	return slices.Contains(fleetingClaims, claim) ||
		slices.ContainsFunc(fleetingSuffixes, func(suffix string) bool { return endsInLetters(claim, suffix) })
}
