// Package chance is where a Transport gets its randomness, so that a
// simulation can seed it and have the same run twice.
package chance

import (
	"math/rand/v2"
	"net/http"
	"sync"
)

// Seeded is a base transport that also seeds the Transport above it.
type Seeded struct {
	http.RoundTripper
	Seed uint64
}

// For returns the generator of a Transport that sends through base. It is safe
// for concurrent use, and unpredictable unless base is [Seeded].
func For(base http.RoundTripper) *rand.Rand {
	if s, ok := base.(Seeded); ok {
		return rand.New(&locked{source: rand.NewPCG(s.Seed, 0)})
	}
	return rand.New(global{})
}

// global is the runtime's source, which takes no lock.
type global struct{}

func (global) Uint64() uint64 { return rand.Uint64() }

type locked struct {
	mu     sync.Mutex
	source rand.Source
}

func (l *locked) Uint64() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.source.Uint64()
}
