package server

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// A Key says which requests share a counter. ByEndpoint can be combined with
// ByCaller or ByAddress, as in ByCaller|ByEndpoint. The zero Key is ByCaller.
type Key uint8

const (
	// ByCaller counts a verified caller by [Caller.ID], and anyone else by address.
	ByCaller Key = 1 << iota
	// ByAddress counts by the client's address, verified or not. IPv6
	// addresses count by their /64, except those of NAT64 and Teredo.
	ByAddress
	// ByEndpoint counts by the first of the rule's patterns that matches, or by
	// the path if the rule has none.
	ByEndpoint
	// Global counts all of the rule's requests together.
	Global
)

var (
	keyNames = map[Key]string{
		0: "caller", ByCaller: "caller", ByAddress: "address", ByEndpoint: "endpoint", Global: "global",
		ByCaller | ByEndpoint: "caller+endpoint", ByAddress | ByEndpoint: "address+endpoint",
	}
	keySpellings = map[string]Key{
		"caller": ByCaller, "user": ByCaller, "key": ByCaller, "apikey": ByCaller,
		"address": ByAddress, "addr": ByAddress, "ip": ByAddress, "ipaddress": ByAddress, "clientip": ByAddress,
		"endpoint": ByEndpoint, "route": ByEndpoint, "path": ByEndpoint,
		"global": Global, "all": Global,
	}
	keyJoiner = regexp.MustCompile(`(?i)[+,|&]|\sand\s`)
)

func (k Key) validate() error {
	if _, ok := keyNames[k]; !ok {
		return errors.New("only endpoint can be combined, and only with caller or address")
	}
	return nil
}

// String returns a name such as "address" or "caller+endpoint".
func (k Key) String() string {
	if name, ok := keyNames[k]; ok {
		return name
	}
	return fmt.Sprintf("Key(%d)", k)
}

// MarshalText returns the same text as [Key.String].
func (k Key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads "caller" (or "user" or "api-key"), "address" (or "ip"),
// "endpoint", "global", or two joined as in "caller+endpoint", in any letter case.
func (k *Key) UnmarshalText(text []byte) error {
	var key Key
	for _, name := range keyJoiner.Split(string(text), -1) {
		part, ok := keySpellings[foldName(name)]
		if !ok {
			return fmt.Errorf("unknown key %q: use caller, address, endpoint or global", strings.TrimSpace(name))
		}
		key |= part
	}
	if err := key.validate(); err != nil {
		return fmt.Errorf("key %q: %w", text, err)
	}
	*k = key
	return nil
}

// A Caller is someone whose identity the service has verified. The zero Caller
// is anonymous.
type Caller struct {
	// ID is a user, an account or an API key. The stores keep only its hash.
	ID string
	// Tier picks a limit from [Rule.Tiers]. It counts only together with an ID.
	Tier string
}
