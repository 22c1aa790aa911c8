package otelpacer

import (
	"context"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"example.com/pacer/server"
)

type serverInstruments struct {
	// The labels are kept ready, so that counting a decision allocates nothing.
	kinds         roster[decisionKind, []metric.AddOption]
	failing, full atomic.Int64

	decisions, dryRuns, outages metric.Int64Counter
	delays                      metric.Float64Histogram
}

func newServerInstruments(meter metric.Meter) *serverInstruments {
	s := &serverInstruments{
		decisions: reported(meter.Int64Counter("pacer.server.decisions", metric.WithUnit("{decision}"),
			metric.WithDescription("Decisions, by outcome and by the tightest rule."))),
		dryRuns: reported(meter.Int64Counter("pacer.server.dry_run.refusals", metric.WithUnit("{request}"),
			metric.WithDescription("Requests that a rule in a dry run would have refused."))),
		delays: reported(meter.Float64Histogram("pacer.server.delay.duration", metric.WithUnit("s"), secondsBuckets,
			metric.WithDescription("Time for which the rules hold each request that they delay."))),
		outages: reported(meter.Int64Counter("pacer.server.store.outages", metric.WithUnit("{outage}"),
			metric.WithDescription("Times that a store began to fail."))),
	}
	reported(meter.Int64ObservableUpDownCounter("pacer.server.store.failing", metric.WithUnit("{limiter}"),
		metric.WithDescription("Limiters whose store is failing."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(s.failing.Load())
			return nil
		})))
	reported(meter.Int64ObservableUpDownCounter("pacer.server.memory.full", metric.WithUnit("{limiter}"),
		metric.WithDescription("Limiters with more live counters than their memory is bound to."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(s.full.Load())
			return nil
		})))
	return s
}

// A decisionKind is what metrics tell decisions apart by.
type decisionKind struct {
	rule     string
	outcome  server.Outcome
	backstop bool
}

func (k decisionKind) attributes() []attribute.KeyValue {
	attributes := []attribute.KeyValue{keyOutcome.String(k.outcome.String()), keyBackstop.Bool(k.backstop)}
	if k.rule != "" {
		attributes = append(attributes, keyRule.String(strings.ToValidUTF8(k.rule, "?")))
	}
	return attributes
}

func (k decisionKind) labels() []metric.AddOption {
	return []metric.AddOption{metric.WithAttributes(k.attributes()...)}
}

// count returns the kind that d was counted as.
func (s *serverInstruments) count(ctx context.Context, counter metric.Int64Counter, event string, d server.Decision) decisionKind {
	kind := decisionKind{d.Rule, d.Outcome, d.Backstop}
	addDecisionEvent(trace.SpanFromContext(ctx), event, kind, d)

	labels, ok := s.kinds.get(kind, maxDecisionKinds, kind.labels)
	if !ok {
		kind.rule = other
		labels = kind.labels()
	}
	counter.Add(ctx, 1, labels...)
	return kind
}

func (s *serverInstruments) wouldRefuse(ctx context.Context, d server.Decision) {
	s.count(ctx, s.dryRuns, "pacer.server.dry_run.refusal", d)
}

func (s *serverInstruments) decided(ctx context.Context, d server.Decision) {
	kind := s.count(ctx, s.decisions, "pacer.server.decision", d)
	if d.Allowed() && d.Delay > 0 {
		s.delays.Record(ctx, d.Delay.Seconds(), metric.WithAttributes(kind.attributes()...))
	}
}

// addDecisionEvent marks the span, unless its request simply passed.
func addDecisionEvent(span trace.Span, name string, kind decisionKind, d server.Decision) {
	if !span.IsRecording() || d.Allowed() && d.Delay == 0 && !d.Backstop {
		return
	}
	attributes := kind.attributes()
	if wait := max(d.Delay, d.RetryAfter); wait > 0 {
		attributes = append(attributes, keyWait.Float64(wait.Seconds()))
	}
	span.AddEvent(name, trace.WithAttributes(attributes...))
}

func (s *serverInstruments) memoryChanged(_ context.Context, full bool) {
	if full {
		s.full.Add(1)
	} else {
		s.full.Add(-1)
	}
}

func (s *serverInstruments) storeChanged(ctx context.Context, err error) {
	span := trace.SpanFromContext(ctx)
	if err == nil {
		s.failing.Add(-1)
		span.AddEvent("pacer.server.store.recovered")
		return
	}
	s.failing.Add(1)
	s.outages.Add(ctx, 1)
	// Only the type, because a store's message may quote a key.
	span.AddEvent("pacer.server.store.failed", trace.WithAttributes(semconv.ErrorType(err)))
}
