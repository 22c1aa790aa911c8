package server

import (
	"context"
	"log/slog"
	"time"
)

// logInterval keeps a flood of requests from becoming a flood of lines above debug level.
const logInterval = time.Second

// A rehearsal is the charge of a rule in a dry run.
type rehearsal struct {
	rule   *rule
	charge Charge
}

// rehearse tries the rules in a dry run on a request, if the rules in force have
// admitted it. Each is asked alone, so that none hides another's refusals.
func (l *Limiter) rehearse(ctx context.Context, s *settings, inForce *Decision, rehearsals []rehearsal, pay bool) {
	if !inForce.Allowed() {
		return
	}
	for i := range rehearsals {
		r := &rehearsals[i]
		if d, err := l.decide(ctx, s, []Charge{r.charge}, make([]Verdict, 1), pay); err == nil && !d.Allowed() {
			s.reportDryRun(ctx, r.rule, d)
		}
	}
}

func (s *settings) reportDryRun(ctx context.Context, r *rule, d Decision) {
	if s.observer.WouldRefuse != nil {
		s.observer.WouldRefuse(ctx, d)
	}
	if s.logger == nil {
		return
	}
	level := slog.LevelDebug
	if r.dryRunLines.allow(logInterval) {
		level = slog.LevelInfo
	}
	s.logger.LogAttrs(ctx, level, "dry run: request would not be admitted", slog.String("outcome", d.Outcome.String()),
		slog.String("rule", d.Rule), slog.Duration("retry_after", d.RetryAfter), slog.Int64("total", r.dryRunRefusals.Add(1)))
}
