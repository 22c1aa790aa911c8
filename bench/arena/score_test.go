package arena

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
)

// A contest is a course or a service. Its name seeds its races.
type contest interface {
	fmt.Stringer

	// scorer races the yardstick so many times, and returns what scores a client against that.
	scorer(t *testing.T, races int) func(client) score
}

func seedOf(name string) uint64 { return uint64(crc32.ChecksumIEEE([]byte(name))) }

// A figure is one thing that is measured. Less is better.
type figure struct {
	name     string
	got, bar float64
}

var noBar = math.Inf(1)

func (f figure) misses() bool { return f.got > f.bar }

// A score is how a client did in a contest. Time is a ratio, and the other figures are in percent.
type score []figure

func (s score) holds() bool { return !slices.ContainsFunc(s, figure.misses) }

// String marks the figures that miss their bar.
func (s score) String() string {
	var b strings.Builder
	for _, f := range s {
		mark := " "
		if f.misses() {
			mark = "!"
		}
		fmt.Fprintf(&b, "%s %7.3f%s ", f.name, f.got, mark)
	}
	return b.String()
}

// excess is the largest part of an allowance that s uses.
func (s score) excess() (most float64) {
	for _, f := range s {
		if f.name == "time" {
			f.got, f.bar = f.got-1, f.bar-1
		}
		most = max(most, f.got/max(f.bar, 0.01))
	}
	return most
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// A standing sums up one client's scores in a family.
type standing []score

func (st standing) held() (n int) {
	for _, s := range st {
		if s.holds() {
			n++
		}
	}
	return n
}

func (st standing) meanAndWorst(i int) (mean, worst float64) {
	worst = math.Inf(-1)
	for _, s := range st {
		mean, worst = mean+s[i].got/float64(len(st)), max(worst, s[i].got)
	}
	return mean, worst
}

func (st standing) String() string {
	line := fmt.Sprintf("%d of %d hold (%.1f%%)", st.held(), len(st), percent(st.held(), len(st)))
	for i, f := range st[0] {
		mean, worst := st.meanAndWorst(i)
		line += fmt.Sprintf("; %s mean %.3f, worst %.3f", f.name, mean, worst)
	}
	return line
}
