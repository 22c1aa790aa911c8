package forecast

import "time"

// Learn weighs the forecast against an answer that has moved the proven edge from before to after.
func (f *Forecast) Learn(a *Answer, before, after float64) {
	remaining := a.Remaining / f.Price()
	s := &sighting{Answer: *a, low: a.Answered + a.Weight + remaining, high: a.SentNow + remaining, before: before}
	s.proven = min(after, s.high)
	f.End(a.Left)
	f.date(s)
	f.stretch(s)
	f.imply(s)

	if s.Verdict == Admitted {
		f.admitted(s, after-before)
	} else {
		f.refused(s)
	}
	if s.opened() && f.shape == drips && f.afterLull(s) { // a sliding counter that has been idle does not drip at first
		f.trust = 0
	}
	if s.Left >= f.latest.Left {
		f.latest = *s
	}
}

// afterLull reports whether s was among the first requests for a while.
func (f *Forecast) afterLull(s *sighting) bool {
	return f.sent.mostSentBy(s.Left.Add(-max(f.period.length/2, time.Second))) >= f.sent.sentBy(s.Left.Add(-overtaking))
}

// End notes that the request that left at the given time is no longer in flight.
func (f *Forecast) End(left instant) {
	if left >= f.probeAt {
		f.probeAt = 0
	}
}

// Doubt notes that our totals and the server's may have parted, so that growth cannot be counted across now.
func (f *Forecast) Doubt() { f.anchor.Left, f.drip.from = 0, nowhere }

// Uncounted notes weight that was sent, but may not have been taken.
func (f *Forecast) Uncounted(weight float64) {
	f.uncounted += weight
	f.Doubt()
}

// Distrust has the forecast earn its trust again, beginning with one probe that may go at once.
func (f *Forecast) Distrust(now instant) {
	f.trust, f.probeAt, f.latest.RetryAt = 0, 0, now
	f.Doubt()
}

func (f *Forecast) admitted(s *sighting, gained float64) {
	f.spurned = 0
	f.crowding.admitted(s.Remaining / s.Size)
	f.compare(s)
	if f.price.costs == Exact {
		f.measure(s)
	}
	if s.Basis != AsProbe {
		return
	}

	f.judge(s, gained >= s.Weight || f.price.costs == Exact && 2*s.Remaining > s.Size) // slow answers prove an edge late
	switch {
	case gained <= 0:
		empty := s.Remaining < 2*s.Weight*f.Price() // or else credit has come, and is not proven yet
		if empty && f.spare(s.Weight) > 0 && s.Left >= f.missedAt {
			f.fellShort()
		}
	case f.dripping():
		f.trust += gained
	default:
		f.cameBack(s, gained)
	}
}

// nearlyFull allows for a request or two that overtook the probe.
const nearlyFull = 0.9

// cameBack handles a probe that found a lump. It earns trust if the period timed it, and all has come
// that the period promised. Part of a quota earns only a little, since a drip can look like that.
func (f *Forecast) cameBack(s *sighting, gained float64) {
	f.see(returned)
	timed := s.Left >= f.spentAt(s.Sent).Add(f.period.trial())
	if timed && max(s.proven, f.Edge()) >= f.room()+f.promised(s) {
		f.trust += s.Weight
		if s.Remaining+s.Weight*f.Price() >= nearlyFull*s.Size && s.Reset >= 0 { // with no reset, the period is only a guess
			f.trust += gained
		}
	}
}

// fellShort handles a probe that found less than was forecast. A drip that
// had proved itself has slowed. One that had not was never there.
func (f *Forecast) fellShort() {
	d := &f.drip
	d.measured, d.from = missFactor*d.measured, nowhere
	if f.latest.Window > 0 || f.shape == fills {
		d.hope *= missFactor
	} else if f.dripping() { // it was only a guess
		d.hope = 0
	}
	if f.trust == 0 {
		f.see(stalled)
	}
	f.trust = 0
}

func (f *Forecast) refused(s *sighting) {
	if s.Verdict == Spent {
		f.spent(s)
	}
	if s.Verdict == Spent && s.Basis != Early { // the forecast had not sent it
		f.trust = 0
	}
	f.Uncounted(s.Weight)
	f.anchor = *s
}

// spent handles a refusal by this quota: a forecast was wrong, or others emptied it.
func (f *Forecast) spent(s *sighting) {
	f.price.raise(&s.Answer, f.Price())
	if s.Reset < 0 {
		f.stretchBlind(s)
	}
	if s.Basis != AsProbe || s.Left < f.missedAt { // one miss for all that left on the same forecast
		return
	}
	f.missedAt = s.Back
	if f.judge(s, false) || f.fail(s) {
		return
	}
	if f.misses >= maxMisses { // no margin explains it, and in a quota that is always empty there is no other sign
		f.SuspectStrangers()
	}
	f.misses, f.spurned = f.misses+1, f.spurned+1
	f.crowding.robbed(f.longest)
	switch {
	case f.dripping() && f.price.costs != Exact:
		f.lostRace(s)
	case !f.dripping() && s.reset.earliest > f.latest.reset.latest: // a new window that begins empty is a sliding counter's
		f.see(thin)
	default:
		f.fellShort()
	}
}

// lostRace handles a refusal by a drip whose costs are inexact. Only a wait far longer than any
// drip would need counts against the drip itself, or finding nothing where half the quota was due.
func (f *Forecast) lostRace(s *sighting) {
	wait, due := s.RetryAt.Sub(s.Back)-time.Second, s.Left.Sub(f.latest.Left).Seconds()*f.dripRate()
	if f.plentiful() && (wait.Seconds()*f.dripRate() > 3*s.Weight*f.Price() || due > f.size/2) {
		f.see(stalled)
	}
}
