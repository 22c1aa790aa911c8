package pacer

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"
)

// An EventKind is what an [Event] reports.
type EventKind string

// The kinds of [Event]. Each EventWait is followed by one EventResume.
const (
	EventWait    EventKind = "wait"    // a wait begins; Wait is the least it is expected to take, or 0
	EventResume  EventKind = "resume"  // a wait has ended, in whatever way; Wait is what it took
	EventRefusal EventKind = "refusal" // the server refused an attempt; Wait is its Retry-After, or 0
	EventRetry   EventKind = "retry"   // another attempt will follow, after at least Wait
	EventGiveUp  EventKind = "give_up" // the request is out of attempts, or cannot wait

	// EventUnknownCost comes once for each name given to [Cost] that matches no quota. Err tells which.
	EventUnknownCost EventKind = "unknown_cost"

	// These come once for each change, with whichever request is the next to notice.
	EventFleetDown EventKind = "fleet_down" // the [Fleet] failed with Err, so the replica paces alone
	EventFleetUp   EventKind = "fleet_up"   // the Fleet answers again
)

// An Event is something that happened to a request. It holds no credential,
// and no path or query, since those can hold one.
type Event struct {
	Kind  EventKind
	Cause Cause // of a wait, or of giving up without sending; a resume has the last of several
	Wait  time.Duration
	Err   error // of EventFleetDown and EventUnknownCost

	Method, Host string
	Attempts     int // made so far
	Status       int // of the latest attempt, or 0 if it had no response
}

func (c *call) emit(e Event) {
	for _, observe := range c.t.observers {
		e.Method, e.Host = cmp.Or(c.req.Method, http.MethodGet), c.req.URL.Host
		e.Attempts, e.Status = c.tries.made, c.outcome.status
		observe(c.req.Context(), e)
	}
}

// A stay is a wait that has been reported, and has not ended.
type stay struct {
	cause Cause // empty if there is none
	since instant
}

// beginWait reports that h holds the call, unless it already waits for that cause.
func (c *call) beginWait(h hold) {
	if cause := Cause(h.Cause); cause != c.stay.cause && cause != "" {
		c.endWait()
		c.stay = stay{cause, localNow()}
		c.emit(Event{Kind: EventWait, Cause: cause, Wait: h.Remaining(c.stay.since)})
	}
}

func (c *call) endWait() {
	if ended := c.stay; ended.cause != "" {
		c.stay = stay{}
		c.emit(Event{Kind: EventResume, Cause: ended.cause, Wait: localNow().Sub(ended.since)})
	}
}

func (e Event) log(ctx context.Context, logger *slog.Logger) {
	level := slog.LevelInfo
	switch {
	case e.Kind == EventGiveUp || e.Kind == EventFleetDown || e.Kind == EventUnknownCost:
		level = slog.LevelWarn
	case (e.Kind == EventWait || e.Kind == EventResume) && e.Wait < time.Second:
		level = slog.LevelDebug
	}
	attrs := []slog.Attr{slog.String("method", e.Method), slog.String("host", e.Host), slog.Int("attempts", e.Attempts)}
	if e.Status != 0 {
		attrs = append(attrs, slog.Int("status", e.Status))
	}
	if e.Cause != "" {
		attrs = append(attrs, slog.String("cause", string(e.Cause)))
	}
	if e.Wait > 0 {
		attrs = append(attrs, slog.Duration("wait", e.Wait))
	}
	if e.Err != nil {
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	logger.LogAttrs(ctx, level, "pacer: "+string(e.Kind), attrs...)
}
