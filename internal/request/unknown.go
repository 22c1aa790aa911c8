package request

import (
	"slices"
	"sync"
)

// maxUnknown bounds the names that are remembered, should a program make them up.
const maxUnknown = 64

// UnknownCosts are the names of stated costs that have been reported to match
// no quota. The zero value has none, and is safe for concurrent use.
type UnknownCosts struct {
	mu    sync.Mutex
	names []string
}

// Add adds a name unless it has it, or matches says that it is known after all. It reports whether it did.
func (u *UnknownCosts) Add(s Stated, matches func(Stated) bool) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.names) == maxUnknown || slices.Contains(u.names, s.Name) || matches(s) {
		return false
	}
	u.names = append(u.names, s.Name)
	return true
}
