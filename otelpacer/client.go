package otelpacer

import (
	"context"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"example.com/pacer"
)

type clientInstruments struct {
	hosts      hostLabels
	transports transports

	waits                                    metric.Float64Histogram
	refusals, retries, giveUps, fleetOutages metric.Int64Counter

	queueLength, retrying, fleetFailing metric.Int64ObservableUpDownCounter
	quotaRemaining, quotaLimit          metric.Int64ObservableGauge

	queueEmptyIn, limitRate metric.Float64ObservableGauge
	limitWaiting            metric.Int64ObservableUpDownCounter
	limitRefusals           metric.Int64ObservableGauge
}

func newClientInstruments(meter metric.Meter) *clientInstruments {
	c := &clientInstruments{
		hosts: hostLabels{rest: hostLabel{attributes: hostAttributes(other)}},

		waits: reported(meter.Float64Histogram("pacer.client.wait.duration", metric.WithUnit("s"), secondsBuckets,
			metric.WithDescription("Duration of each wait before an attempt."))),
		refusals: reported(meter.Int64Counter("pacer.client.refusals", metric.WithUnit("{refusal}"),
			metric.WithDescription("Attempts that the server refused."))),
		retries: reported(meter.Int64Counter("pacer.client.retries", metric.WithUnit("{retry}"),
			metric.WithDescription("Retries planned after a refusal or a failure."))),
		giveUps: reported(meter.Int64Counter("pacer.client.give_ups", metric.WithUnit("{request}"),
			metric.WithDescription("Requests that ran out of attempts or could not wait."))),
		fleetOutages: reported(meter.Int64Counter("pacer.client.fleet.outages", metric.WithUnit("{outage}"),
			metric.WithDescription("Times that a fleet's store began to fail."))),

		fleetFailing: reported(meter.Int64ObservableUpDownCounter("pacer.client.fleet.failing", metric.WithUnit("{transport}"),
			metric.WithDescription("Transports that pace alone because their fleet's store is failing."))),
		queueLength: reported(meter.Int64ObservableUpDownCounter("pacer.client.queue.length", metric.WithUnit("{request}"),
			metric.WithDescription("Requests that wait for their turn."))),
		retrying: reported(meter.Int64ObservableUpDownCounter("pacer.client.retry.waiting", metric.WithUnit("{request}"),
			metric.WithDescription("Requests whose retry is not yet due."))),
		quotaRemaining: reported(meter.Int64ObservableGauge("pacer.client.quota.remaining", metric.WithUnit("{credit}"),
			metric.WithDescription("What is left of a quota, for the credential with the least."))),
		quotaLimit: reported(meter.Int64ObservableGauge("pacer.client.quota.limit", metric.WithUnit("{credit}"),
			metric.WithDescription("Size of a quota, for the credential with the least left."))),

		queueEmptyIn: reported(meter.Float64ObservableGauge("pacer.client.queue.empty_in", metric.WithUnit("s"),
			metric.WithDescription("Time until the last request that waits should have left."))),
		limitWaiting: reported(meter.Int64ObservableUpDownCounter("pacer.client.limit.waiting", metric.WithUnit("{request}"),
			metric.WithDescription("Requests that wait, by the kind of limit that holds them back longest."))),
		limitRate: reported(meter.Float64ObservableGauge("pacer.client.limit.rate", metric.WithUnit("{credit}/s"),
			metric.WithDescription("What a limit lets through, for the one of its kind that holds back the most."))),
		limitRefusals: reported(meter.Int64ObservableGauge("pacer.client.limit.refusals", metric.WithUnit("{refusal}"),
			metric.WithDescription("Refusals that the same limit rests on."))),
	}
	reported(meter.RegisterCallback(c.collect, c.fleetFailing, c.queueLength, c.retrying, c.quotaRemaining, c.quotaLimit,
		c.queueEmptyIn, c.limitWaiting, c.limitRate, c.limitRefusals))
	return c
}

// A transportObserver records one transport's events.
type transportObserver struct {
	*clientInstruments
	fleetDown atomic.Int64 // a sum, because two requests may report the changes out of order
}

func (c *transportObserver) observe(ctx context.Context, e pacer.Event) {
	switch e.Kind {
	case pacer.EventResume:
		c.waits.Record(ctx, e.Wait.Seconds(), c.labels(&e, e.Cause, 0))
	case pacer.EventRefusal:
		c.refusals.Add(ctx, 1, c.labels(&e, "", e.Status))
	case pacer.EventRetry:
		c.retries.Add(ctx, 1, c.labels(&e, "", e.Status))
	case pacer.EventGiveUp:
		c.giveUps.Add(ctx, 1, c.labels(&e, e.Cause, e.Status))
	case pacer.EventFleetDown:
		c.fleetDown.Add(1)
		c.fleetOutages.Add(ctx, 1)
	case pacer.EventFleetUp:
		c.fleetDown.Add(-1)
	}

	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		attributes := append(withReason(hostAttributes(e.Host), e.Cause, e.Status), keyAttempts.Int(e.Attempts), keyScopeID.String(e.Scope))
		if e.Label != "" {
			attributes = append(attributes, keyScopeLabel.String(e.Label))
		}
		if e.Wait > 0 {
			attributes = append(attributes, keyWait.Float64(e.Wait.Seconds()))
		}
		if e.Err != nil {
			attributes = append(attributes, semconv.ErrorType(e.Err)) // its message may quote a key
		}
		span.AddEvent("pacer.client."+string(e.Kind), trace.WithAttributes(attributes...))
	}
}

func (c *clientInstruments) labels(e *pacer.Event, cause pacer.Cause, status int) metric.MeasurementOption {
	return metric.WithAttributes(withReason(c.hosts.of(e.Host, e.Label).attributes, cause, status)...)
}

// withReason returns attributes with the cause and the status, where there are any.
func withReason(attributes []attribute.KeyValue, cause pacer.Cause, status int) []attribute.KeyValue {
	attributes = slices.Clip(attributes)
	if cause != "" {
		attributes = append(attributes, keyCause.String(string(cause)))
	}
	if status != 0 {
		attributes = append(attributes, semconv.HTTPResponseStatusCode(status))
	}
	return attributes
}
