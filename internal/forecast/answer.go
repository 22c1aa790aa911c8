package forecast

import "time"

// An Answer is what one response says of a quota, beside what its sender knows.
type Answer struct {
	Left, Back instant // when the request left, and when its answer came
	Verdict    Verdict
	RetryAt    instant // when a refusal by this quota says to come back, or 0

	Size, Remaining float64
	Window          time.Duration // or 0
	Reset           time.Duration // or negative, if none was given
	Rounding        time.Duration // a second if the reset was in whole seconds, or else 0
	Date            instant       // if the reset was a point in time, the server's second that it counts from

	Charge
	SentNow, AnsweredNow float64 // the totals, with this answer
	Luck                 float64 // drawn from [0, 1)
}

// A Verdict is what became of a request.
type Verdict uint8

const (
	Admitted Verdict = iota
	Refused          // for some other reason than this quota
	Spent            // refused, because this quota is spent
)

// A sighting is an answer, and what follows from it.
type sighting struct {
	Answer
	reset          span    // or zeros
	low, high      float64 // bounds on the true edge when the request was counted
	before, proven float64 // the proven edge without this answer, and with it
}

// A span holds a moment that is known only roughly.
type span struct{ earliest, latest instant }

// opened reports whether the request found the quota full.
func (a *Answer) opened() bool { return a.Verdict == Admitted && a.Remaining+a.Weight >= a.Size }

// ResetBetween returns the earliest and the latest that the reset can be by this answer alone, or zeros.
func (a *Answer) ResetBetween() (earliest, latest instant) {
	reset := new(offset).place(a)
	return reset.earliest, reset.latest
}

// wholeReset returns how long the window is, if this answer opened one: windows are set in whole seconds.
func (a *Answer) wholeReset() time.Duration {
	if a.Date != 0 { // which was rounded down
		return max(a.Reset.Truncate(time.Second), time.Second)
	}
	return max(a.Reset, a.Rounding)
}

// An offset bounds how far the server's clock is ahead of ours. One Date leaves
// a second open, and each that falls elsewhere in its second narrows that.
type offset struct{ least, most time.Duration }

// place returns an answer's reset on our clock. Servers round a wait up, and a point in time either way.
func (o *offset) place(a *Answer) span {
	switch {
	case a.Reset < 0:
		return span{}
	case a.Date == 0:
		return span{a.Left.Add(a.wholeReset() - a.Rounding), a.Back.Add(a.wholeReset())}
	}
	least, most := a.Date.Sub(a.Back), a.Date.Add(time.Second).Sub(a.Left)
	o.least, o.most = max(o.least, least), min(o.most, most)
	if o.least >= o.most { // it is the first, or a clock has moved
		o.least, o.most = least, most
	}
	return span{a.Date.Add(a.Reset - o.most - a.Rounding), a.Date.Add(a.Reset - o.least + a.Rounding)}
}

// date puts an answer's reset on our clock.
func (f *Forecast) date(s *sighting) {
	s.reset = f.offset.place(&s.Answer)
	if s.opened() {
		f.openedAt, f.uncounted = s.Left, 0
	}
	if s.Left >= f.latest.Back || s.reset.latest > f.reset.latest { // of two in flight together, either may be the last word
		f.reset = s.reset
	}
}
