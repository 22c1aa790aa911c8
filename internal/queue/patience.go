package queue

import "time"

// A patience is how long callers stay who do not say so beforehand, as behind
// a proxy. It is learned from the ages at which recent ones hung up.
type patience struct {
	stays    []stay // a ring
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

func (p *patience) hungUp(age time.Duration) { p.record(stay{max(age, 1), true}) }

// stayed notes a caller who was answered. Only one who outlasted a hang-up is
// news, and enough of those make a stray cancellation count for nothing.
func (p *patience) stayed(age time.Duration) {
	if p.shortest > 0 && age > p.shortest {
		p.record(stay{age, false})
	}
}

func (p *patience) record(s stay) {
	if len(p.stays) < maxStays {
		p.stays = append(p.stays, s)
	}
	p.stays[p.next], p.next = s, (p.next+1)%maxStays
	p.shortest, p.longest = 0, 0
	for _, s := range p.stays {
		if s.hungUp && (p.shortest == 0 || s.age < p.shortest) {
			p.shortest = s.age
		}
		if s.hungUp {
			p.longest = max(p.longest, s.age)
		}
	}
}

// risk reports whether a caller of this age is likely to hang up before an
// answer that takes so long, and if so, how soon it will have proved otherwise.
func (p *patience) risk(age, answer time.Duration) (lasts time.Duration, likely bool) {
	if age+answer < p.shortest || age >= p.longest+hangUpJitter {
		return 0, false
	}
	reached, left := 0, 0
	for _, s := range p.stays {
		if s.age+hangUpJitter <= age {
			continue
		}
		reached++
		if s.hungUp && s.age <= age+answer {
			left++
			lasts = max(lasts, s.age+hangUpJitter-age)
		}
	}
	return lasts, left*riskOdds > reached
}

// outlasted reports whether a caller of this age is plainly not one of those who hang up.
func (p *patience) outlasted(age time.Duration) bool { return age > 2*p.longest }
