package queue

import "time"

// stays are how long callers stay who do not say so beforehand, as behind
// a proxy. They are learned from the ages at which recent ones hung up.
type stays struct {
	ring     []stay
	next     int
	shortest time.Duration // of the hang-ups among them, or 0 if there is none
	longest  time.Duration
}

type stay struct {
	age    time.Duration
	hungUp bool // or else it was answered
}

const (
	maxStays = 64

	// A caller is about to hang up if more than one in so many did at its age.
	riskOdds = 8

	// Callers with one timeout hang up within about this much of each other.
	hangUpJitter = 50 * time.Millisecond
)

func (s *stays) hungUp(age time.Duration) { s.record(stay{max(age, 1), true}) }

// stayed notes a caller who was answered. Only one who outlasted a hang-up is
// news, and enough of those make a stray cancellation count for nothing.
func (s *stays) stayed(age time.Duration) {
	if s.shortest > 0 && age > s.shortest {
		s.record(stay{age, false})
	}
}

func (s *stays) record(e stay) {
	if len(s.ring) < maxStays {
		s.ring = append(s.ring, e)
	}
	s.ring[s.next], s.next = e, (s.next+1)%maxStays
	s.shortest, s.longest = 0, 0
	for _, e := range s.ring {
		if e.hungUp && (s.shortest == 0 || e.age < s.shortest) {
			s.shortest = e.age
		}
		if e.hungUp {
			s.longest = max(s.longest, e.age)
		}
	}
}

// risk reports whether a caller of this age is likely to hang up before an
// answer that takes so long, and if so, how soon it will have proved otherwise.
func (s *stays) risk(age, answer time.Duration) (lasts time.Duration, likely bool) {
	if age+answer < s.shortest || age >= s.longest+hangUpJitter {
		return 0, false
	}
	reached, left := 0, 0
	for _, e := range s.ring {
		if e.age+hangUpJitter <= age {
			continue
		}
		reached++
		if e.hungUp && e.age <= age+answer {
			left++
			lasts = max(lasts, e.age+hangUpJitter-age)
		}
	}
	return lasts, left*riskOdds > reached
}

// outlasted reports whether a caller of this age is plainly not one of those who hang up.
func (s *stays) outlasted(age time.Duration) bool { return age > 2*s.longest }
