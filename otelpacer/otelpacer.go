// Package otelpacer reports what pacer's client and server do to OpenTelemetry,
// as metrics and as events on the span in each request's context.
//
// Each takes one line, and uses the global meter provider:
//
//	client := &http.Client{Transport: otelpacer.NewTransport(nil)}
//
//	limiter, err := server.New(server.Config{Rules: rules, Observer: otelpacer.Observer()})
//
// For another provider, see [New]. No attribute holds a credential, a path or a
// caller, and those whose values come from outside have a bounded number of them.
package otelpacer

import (
	"net/http"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"example.com/pacer"
	"example.com/pacer/server"
)

const scopeName = "example.com/pacer/otelpacer"

// secondsBuckets span a wait for one token up to a wait for an hourly window.
var secondsBuckets = metric.WithExplicitBucketBoundaries(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600)

// Instruments report to one meter provider. Their transports and limiters add
// up to one set of metrics, so a program needs one for each provider.
type Instruments struct {
	client func() *clientInstruments
	server func() *serverInstruments
}

// New returns instruments that report to provider, or to the global one if that
// is nil. An instrument that the provider rejects is reported to [otel.Handle].
func New(provider metric.MeterProvider) *Instruments {
	if provider == nil {
		provider = otel.GetMeterProvider()
	}
	meter := provider.Meter(scopeName, metric.WithSchemaURL(semconv.SchemaURL))
	return &Instruments{
		client: sync.OnceValue(func() *clientInstruments { return newClientInstruments(meter) }),
		server: sync.OnceValue(func() *serverInstruments { return newServerInstruments(meter) }),
	}
}

// NewTransport is [pacer.NewTransport] with metrics and span events. The
// transport needs no closing: it leaves the metrics when it is garbage.
func (in *Instruments) NewTransport(base http.RoundTripper, opts ...pacer.Option) *pacer.Transport {
	observer := &transportObserver{clientInstruments: in.client()}
	t := pacer.NewTransport(base, append([]pacer.Option{pacer.WithObserver(observer.observe)}, opts...)...)
	observer.transports.add(t, observer)
	return t
}

// Observer returns a value for [server.Config.Observer].
func (in *Instruments) Observer() server.Observer {
	s := in.server()
	return server.Observer{Decided: s.decided, StoreChanged: s.storeChanged, WouldRefuse: s.wouldRefuse, MemoryChanged: s.memoryChanged}
}

var global = sync.OnceValue(func() *Instruments { return New(nil) })

// NewTransport is [Instruments.NewTransport] for the global meter provider,
// which may be set before or after.
func NewTransport(base http.RoundTripper, opts ...pacer.Option) *pacer.Transport {
	return global().NewTransport(base, opts...)
}

// Observer is [Instruments.Observer] for the global meter provider, which may
// be set before or after.
func Observer() server.Observer { return global().Observer() }

// reported passes on what a meter made. It is usable even after an error, and
// telemetry must not stop a program.
func reported[T any](made T, err error) T {
	if err != nil {
		otel.Handle(err)
	}
	return made
}
