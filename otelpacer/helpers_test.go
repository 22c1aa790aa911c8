package otelpacer_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"example.com/pacer/otelpacer"
)

// A backend is instruments together with the SDK that they report to.
type backend struct {
	*otelpacer.Instruments
	reader *sdkmetric.ManualReader
}

func newBackend() backend {
	reader := sdkmetric.NewManualReader()
	return backend{otelpacer.New(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))), reader}
}

// series maps attributes, as "a=1,b=2", to a value or to a histogram's sum.
type series map[string]float64

func (b backend) read(t *testing.T, name string) series {
	t.Helper()
	var collected metricdata.ResourceMetrics
	require.NoError(t, b.reader.Collect(t.Context(), &collected))
	found := series{}
	for _, scope := range collected.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				found.add(m.Data)
			}
		}
	}
	return found
}

func (s series) add(data metricdata.Aggregation) {
	var points []metricdata.DataPoint[int64]
	switch data := data.(type) {
	case metricdata.Sum[int64]:
		points = data.DataPoints
	case metricdata.Gauge[int64]:
		points = data.DataPoints
	case metricdata.Gauge[float64]:
		for _, p := range data.DataPoints {
			s[encode(p.Attributes)] = p.Value
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			s[encode(p.Attributes)] = p.Sum
		}
	}
	for _, p := range points {
		s[encode(p.Attributes)] = float64(p.Value)
	}
}

func encode(set attribute.Set) string { return set.Encoded(attribute.DefaultEncoder()) }

// traced returns a context with a span, and a function that lists the span's events.
func traced(t *testing.T) (_ context.Context, events func() []string) {
	ctx, span := sdktrace.NewTracerProvider().Tracer("test").Start(t.Context(), "job")
	return ctx, func() (lines []string) {
		for _, e := range span.(sdktrace.ReadOnlySpan).Events() {
			lines = append(lines, strings.TrimSpace(e.Name+" "+encode(attribute.NewSet(e.Attributes...))))
		}
		return lines
	}
}

func get(ctx context.Context, t *testing.T, transport http.RoundTripper, url, key string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if !assert.NoError(t, err) {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}
