package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/dustin/go-humanize"
	"go.opentelemetry.io/otel/metric"
)

var errNoMemory = errors.New("pacer: request not sent: the requests in progress fill the proxy's --max-memory")

// A budget bounds the bytes that the requests in progress hold together.
type budget struct {
	size      int64
	overloads metric.Int64Counter

	mu   sync.Mutex
	used int64
}

func newBudget(size int64, meters metric.MeterProvider) (*budget, error) {
	b, meter := &budget{size: size}, meters.Meter("example.com/pacer/cmd/pacer")
	_, err := meter.Int64ObservableUpDownCounter("pacer.proxy.memory.usage", metric.WithUnit("By"),
		metric.WithDescription("What the requests in progress hold of --max-memory."), metric.WithInt64Callback(b.observe))
	if err != nil {
		return nil, err
	}
	b.overloads, err = meter.Int64Counter("pacer.proxy.overloads", metric.WithUnit("{request}"),
		metric.WithDescription("Requests that did not fit in --max-memory."))
	return b, err
}

func (b *budget) observe(_ context.Context, o metric.Int64Observer) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	o.Observe(b.used)
	return nil
}

// A share is one request's part of a budget.
type share struct {
	budget *budget
	held   int64
	body   *keptBody // nil if none is kept
}

// grow takes n more bytes, or returns errNoMemory.
func (s *share) grow(ctx context.Context, n int64) error {
	b := s.budget
	b.mu.Lock()
	fits := n <= b.size-b.used
	if fits {
		b.used, s.held = b.used+n, s.held+n
	}
	b.mu.Unlock()
	if !fits {
		b.overloads.Add(ctx, 1)
		return errNoMemory
	}
	return nil
}

func (s *share) release() {
	if s.body != nil {
		s.body.free()
	}
	s.budget.mu.Lock()
	defer s.budget.mu.Unlock()
	s.budget.used, s.held = s.budget.used-s.held, 0
}

// byteSize is the value of a flag such as --max-body.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64/2 {
		return fmt.Errorf("want a size such as 16MiB or 500kB, not %q", text)
	}
	*s = byteSize(n)
	return nil
}

func (s byteSize) String() string { return humanize.IBytes(uint64(s)) }
