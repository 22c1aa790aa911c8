package limiters

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/pacer/server"
)

const manyKeys = 1_000_000

// roomy a year is a limit that no benchmark reaches. Its tokens return so slowly
// that a key, once seen, mostly has to be remembered.
const (
	roomy = 1_000_000_000
	year  = 365 * 24 * time.Hour
)

func addresses(n int) []string {
	keys := make([]string, n)
	for i, k := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		keys[i] = fmt.Sprintf("10.%d.%d.%d", k>>16, k>>8&255, k&255)
	}
	return keys
}

var loads = []struct {
	name        string
	keys, count int
}{{"hot", 1, roomy}, {"million", manyKeys, 10_000}}

// warm shows a limiter every key, in another order than the benchmarks use.
// Otherwise a library's allocations would lie in memory just as they are read.
func warm(allow func(string) bool, n int) func(string) bool {
	keys := addresses(n)
	for _, i := range rand.New(rand.NewPCG(3, 4)).Perm(n) {
		allow(keys[i])
	}
	runtime.GC()
	return allow
}

func BenchmarkDecision(b *testing.B) {
	for _, load := range loads {
		keys := addresses(load.keys)
		for _, library := range libraries {
			b.Run(load.name+"/"+library.name, func(b *testing.B) {
				allow := warm(library.start(b, load.count, year).allow, load.keys)
				b.Run("serial", func(b *testing.B) { serial(b, allow, keys) })
				b.Run("parallel", func(b *testing.B) { parallel(b, allow, keys) })
			})
		}
	}
}

// BenchmarkAlgorithm compares pacer's own algorithms, and a stack of rules.
func BenchmarkAlgorithm(b *testing.B) {
	keys, limit := addresses(1), server.Limit{Count: 1_000_000, Period: time.Millisecond}
	for _, algorithm := range []server.Algorithm{server.TokenBucket, server.FixedWindow, server.SlidingLog, server.SlidingCounter} {
		b.Run(algorithm.String(), func(b *testing.B) {
			serial(b, startPacerWith(b, server.Rule{Algorithm: algorithm, Limit: limit}).allow, keys)
		})
	}
	b.Run("three-rules", func(b *testing.B) { serial(b, startPacerWith(b, threeRules...).allow, keys) })
}

func serial(b *testing.B, allow func(string) bool, keys []string) {
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i == len(keys) {
			i = 0
		}
		if !allow(keys[i]) {
			b.Fatal("refused")
		}
	}
}

func parallel(b *testing.B, allow func(string) bool, keys []string) {
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for i := rand.IntN(len(keys)); pb.Next(); i++ {
			if i == len(keys) {
				i = 0
			}
			if !allow(keys[i]) {
				b.Error("refused")
				return
			}
		}
	})
}

// A sink is a ResponseWriter that allocates nothing of its own.
type sink struct {
	header http.Header
	status int
}

func (s *sink) Header() http.Header         { return s.header }
func (s *sink) WriteHeader(status int)      { s.status = status }
func (s *sink) Write(p []byte) (int, error) { return len(p), nil }

// WriteString is there because net/http's own writer has it.
func (s *sink) WriteString(text string) (int, error) { return len(text), nil }

func BenchmarkMiddleware(b *testing.B) {
	ok := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	for _, load := range []struct {
		name          string
		count, status int
	}{{"admitted", roomy, http.StatusOK}, {"refused", 1, http.StatusTooManyRequests}} {
		for _, library := range libraries {
			b.Run(load.name+"/"+library.name, func(b *testing.B) {
				handler := library.start(b, load.count, year).wrap(ok)
				w, r := &sink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/users/42", nil)
				handler.ServeHTTP(w, r)
				b.ReportAllocs()
				for b.Loop() {
					clear(w.header)
					if handler.ServeHTTP(w, r); w.status != load.status {
						b.Fatal("status", w.status)
					}
				}
			})
		}
	}
}

// BenchmarkNewcomers asks about each key once. pacer's store is past its bound
// after the first million, and evicts; the peers grow without one.
func BenchmarkNewcomers(b *testing.B) {
	for _, library := range libraries {
		b.Run(library.name, func(b *testing.B) {
			allow := library.start(b, 10_000, year).allow
			for i := 0; b.Loop(); i++ {
				if !allow(strconv.Itoa(i)) {
					b.Fatal("refused")
				}
			}
		})
	}
}

// BenchmarkFeature compares what each optional part adds to a request.
func BenchmarkFeature(b *testing.B) {
	limit := server.Limit{Count: roomy, Period: year}
	tenant := func(r *http.Request) string { return r.Header.Get("X-Tenant") }
	plan := func(context.Context, server.Caller) server.Limit { return limit }
	for _, feature := range []struct {
		name    string
		rule    server.Rule
		charges bool
	}{
		{"none", server.Rule{Limit: limit}, false},
		{"key", server.Rule{Limit: limit, KeyFunc: tenant}, false},
		{"key-and-limit", server.Rule{Limit: limit, KeyFunc: tenant, LimitFunc: plan}, false},
		{"dry-run", server.Rule{Limit: limit, DryRun: true}, false},
		{"charge", server.Rule{Limit: limit}, true},
	} {
		b.Run(feature.name, func(b *testing.B) {
			l, err := server.New(server.Config{Rules: []server.Rule{feature.rule}})
			require.NoError(b, err)
			handler := l.Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if feature.charges && l.RequestCounter("", r).Charge(r.Context(), 2) != nil {
					b.Fatal("not charged")
				}
			}))
			w, r := &sink{header: http.Header{}}, httptest.NewRequest(http.MethodGet, "/", nil)
			r.Header.Set("X-Tenant", "acme")
			b.ReportAllocs()
			for b.Loop() {
				clear(w.header)
				handler.ServeHTTP(w, r)
			}
			require.Zero(b, w.status)
		})
	}
}
