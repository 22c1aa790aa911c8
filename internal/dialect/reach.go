package dialect

import (
	"net/http"
	"strings"
)

// A Reach is whom a refusal says that it concerns. Of several the widest counts.
type Reach uint8

const (
	ReachUnstated Reach = iota
	ReachResource       // one object, channel or the like
	ReachRoute          // one endpoint
	ReachGlobal         // everything that the caller sends
)

// reachWords are the words of a reason, such as "endpoint-rate", that give its reach.
var reachWords = map[string]Reach{
	"resource": ReachResource, "shared": ReachResource, "issue": ReachResource, "object": ReachResource,
	"endpoint": ReachRoute, "route": ReachRoute, "method": ReachRoute,
	"global": ReachGlobal, "application": ReachGlobal,
}

// readReasons reads the headers that say why a request was refused, such as
// X-RateLimit-Scope and RateLimit-Reason.
func (r *Report) readReasons(header http.Header) {
	for key, lines := range header {
		if len(lines) == 0 || len(lines[0]) > maxHeaderName || !mentionsLimit(key) {
			continue
		}
		switch reason := strings.ToLower(strings.TrimSpace(lines[0])); {
		case endsInHeader(key, "-Global") && reason == "true":
			r.Reach = ReachGlobal
		case endsInHeader(key, "-Scope"), endsInHeader(key, "-Reason"), endsInHeader(key, "-Type"):
			for word := range strings.FieldsFuncSeq(reason, func(c rune) bool { return c < 'a' || c > 'z' }) {
				r.Reach = max(r.Reach, reachWords[word])
				r.Concurrent = r.Concurrent || strings.HasPrefix(word, "concurren")
			}
		}
	}
}
