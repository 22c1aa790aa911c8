package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// metricsFlags are those of a command that can be monitored.
type metricsFlags struct {
	MetricsListen address `placeholder:"ADDR" help:"Serve Prometheus metrics at /metrics and a health check at /healthz on this address."`
}

// serveMetrics serves mux, and what is reported to the provider that it returns,
// until stop is called. The health check fails as soon as ctx ends, so that a load
// balancer stops sending while the last requests finish.
func (f metricsFlags) serveMetrics(ctx context.Context, console console, mux *http.ServeMux) (_ metric.MeterProvider, stop func(), _ error) {
	if f.MetricsListen == "" {
		return noop.NewMeterProvider(), func() {}, nil
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(
			collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)})),
	)
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", string(f.MetricsListen))
	if err != nil {
		return nil, nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	_, _ = fmt.Fprintf(console.out, "metrics on http://%s/metrics\n", listener.Addr())

	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", healthyUntil(ctx))
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		if err := serveUntilDone(serving, listener, mux, slog.New(slog.DiscardHandler)); err != nil {
			console.log.Error("metrics are no longer served", "error", err)
		}
	}()
	return sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)), stop, nil
}

// healthyUntil asks neither Redis nor the upstream: a restart would mend neither.
func healthyUntil(ctx context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if ctx.Err() != nil {
			http.Error(w, "shutting down", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // a client that has left needs no answer
	}
}
