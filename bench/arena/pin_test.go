package arena

import (
	"bytes"
	"fmt"
	"go/format"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// pins are the figures of one contest that are known to miss their bar.
type pins map[string]float64

// measured has the pins that this run's scores call for.
var measured = struct {
	sync.Mutex
	pins map[string]pins
}{pins: map[string]pins{}}

// check fails t unless each figure holds its bar, or the figure that it is pinned at.
func check(t *testing.T, key string, s score) {
	t.Helper()
	short := pins{}
	for _, f := range s {
		if !f.misses() {
			continue
		}
		short[f.name] = math.Ceil(f.got*1000) / 1000
		if !*repin {
			assert.LessOrEqual(t, f.got, max(f.bar, pinned[key][f.name]), "%s: %s, whose bar is %v", key, f.name, f.bar)
		}
	}
	measured.Lock()
	defer measured.Unlock()
	measured.pins[key] = short
}

const pinnedHead = `package arena

// pinned has every known shortfall, at its figure. A contest that is not here
// must hold its bar. "go test -pin" rewrites this file from the current scores.
var pinned = map[string]pins{
`

// rewritePins prints what has changed. After a run of only some tests, the others' pins are kept.
func rewritePins(partial bool) error {
	table := map[string]pins{}
	if partial {
		maps.Copy(table, pinned)
	}
	maps.Copy(table, measured.pins)

	source := bytes.NewBufferString(pinnedHead)
	for _, key := range slices.Sorted(maps.Keys(table)) {
		was, now := pinned[key], table[key]
		if !maps.Equal(was, now) {
			fmt.Printf("%-7s %s: {%v} to {%v}\n", change(was, now), key, was, now)
		}
		if len(now) > 0 {
			fmt.Fprintf(source, "%q: {%v},\n", key, now)
		}
	}
	source.WriteString("}\n")
	formatted, err := format.Source(source.Bytes())
	if err != nil {
		return err
	}
	return os.WriteFile("pinned_test.go", formatted, 0o644)
}

func change(was, now pins) string {
	switch {
	case len(was) == 0:
		return "BROKEN"
	case len(now) == 0:
		return "mended"
	}
	for name, got := range now {
		if got > was[name] {
			return "worse"
		}
	}
	return "better"
}

func (p pins) String() (s string) {
	for i, name := range slices.Sorted(maps.Keys(p)) {
		if i > 0 {
			s += ", "
		}
		s += fmt.Sprintf("%q: %v", name, p[name])
	}
	return s
}
