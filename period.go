package pacer

import "time"

// A period is how long spent credit takes to come back. It is a stated window,
// or the reset of the answer that opened one, which is a whole period away.
type period struct {
	Length   time.Duration // or 0 if it is unknown, or was contradicted
	OpenedAt instant       // when the request left that found the quota full, until credit returns
	Openings [2]instant    // when the last two left that found it full

	// A server that rounds absolute resets up makes a window look a second
	// longer than it is, which is much of a short one. Nothing in the headers
	// tells, so a second less is tried, and one refusal ends the trial for good.
	Opening            time.Duration // the reset that the last window opened with
	Shortened, Refuted bool
}

func (p *period) learn(s *sighting, previous latestAnswer, longest time.Duration) {
	switch {
	case s.opened() && (p.OpenedAt == 0 || s.left >= p.OpenedAt.Add(p.Length/2) || !s.inexact):
		if p.OpenedAt = s.left; s.waited && s.reset == Unknown && previous.Due != 0 {
			p.OpenedAt = min(s.left, previous.Due)
		}
		p.open(s, longest)
	case previous.Back == 0 && s.window > 0:
		p.Length = s.window
	case p.Length > 0 && s.window == 0 && s.reset > p.Length+time.Second:
		p.Length = longest
	case p.Length == p.Opening && s.waited && s.gained > 0: // a log opens only once
		p.try(s, longest)
	}
}

func (p *period) open(s *sighting, longest time.Duration) {
	if s.window > 0 {
		p.Length = s.window
		return
	}
	again := s.reset == longest && (p.Opening == longest || longest/time.Second == 2)
	if p.Length, p.Opening, p.Shortened = longest, s.reset, false; again {
		p.try(s, longest)
	}
}

// try begins the trial. Windows are set to round numbers, so 10 seconds are believed and 11 are not.
func (p *period) try(s *sighting, longest time.Duration) {
	n := longest / time.Second
	if odd := 1 < n && (n < 5 || n%5 == 1 && n <= 31); odd && s.absolute && s.window == 0 && !p.Refuted && p.Length == longest {
		p.Length, p.Shortened = longest-time.Second, true
	}
}

// reopens notes an answer that found the quota full, and reports whether it is
// the third within a second. No window is that short.
func (p *period) reopens(s *sighting) bool {
	if s.inexact || !s.opened() || s.left < p.Openings[1] {
		return false
	}
	first := p.Openings[0]
	p.Openings = [2]instant{p.Openings[1], s.left}
	return first != 0 && s.left.Sub(first) < time.Second-2*jitter
}

// contradict drops a length that brought less than it promised.
func (p *period) contradict() {
	if !p.endTrial() {
		p.Length = 0
	}
}

func (p *period) endTrial() (ended bool) {
	if ended = p.Shortened; ended {
		p.Shortened, p.Refuted = false, true
		p.Length += time.Second
	}
	return ended
}

// returned notes that a request that left at the given time found new credit.
func (p *period) returned(left instant) {
	if left >= p.OpenedAt.Add(p.Length/2) {
		p.OpenedAt = 0
	}
}

// shortest returns the least that the period can be, given how s tells time.
func (p *period) shortest(s *sighting) time.Duration {
	if s.window > 0 || !s.absolute && s.reset != Unknown {
		return p.Length
	}
	return p.Length - min(p.Length/4, time.Second)
}

// refused lengthens the period after a forecast was refused, and returns it.
// A server that gives no reset until it refuses has now told when a window ends.
func (p *period) refused(s *sighting, resetless bool) time.Duration {
	p.endTrial()
	if resetless && s.window == 0 && !s.inexact && p.OpenedAt != 0 && s.retryAt != 0 {
		// Retry-After is rounded up, and windows are set to round numbers.
		length := s.retryAt.Sub(p.OpenedAt) - s.back.Sub(s.left)
		if round := length.Round(5 * time.Second); (length - round).Abs() < time.Second {
			length = round
		}
		p.Length = max(p.Length, length.Truncate(time.Second))
	}
	return p.Length
}
