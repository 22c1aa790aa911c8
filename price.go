package pacer

// A price learns how much of a quota goes for each unit of weight that we
// send. One ratio answers two questions. In a quota of tokens or points, it
// corrects our estimate of what a request costs. In a quota that strangers
// spend too, it is the inverse of our share: if eight go for each of ours,
// then counting each of ours as eight leaves the others their part.
type price struct {
	Estimated bool // weights are guesses, as they are for tokens
	Strangers bool // the quota fell by more than we sent
	Shared    bool // it has ever done so

	Weighed float64 // running total of weight sent

	// Recent totals, whose ratio is the price.
	Spent, Weight           float64
	BatchSpent, BatchWeight float64 // from Previous to Batch, which is still open

	Previous, Batch batch
	Since           instant // when the quota last reset
	RaisedAt        instant
	Quiet           float64 // weight sent since strangers last showed
}

// A batch holds the means of the answers to requests that were in flight
// together. They were counted in no known order, but the means line up.
type batch struct {
	N                  float64
	Back               instant // of its first answer: what leaves later is the next batch
	Left               float64 // in seconds
	Remaining, Weighed float64
}

func (b *batch) add(s *sighting) {
	if b.N++; b.N == 1 {
		b.Back = s.back
	}
	b.Left += (s.left.Sub(0).Seconds() - b.Left) / b.N
	b.Remaining += (s.remaining - b.Remaining) / b.N
	b.Weighed += (s.weighed - b.Weighed) / b.N
}

const (
	// priceMemory is how many requests the price is averaged over: enough to
	// even out rounded answers, and requests that overtake each other.
	priceMemory = 64

	// minShare is the least of a quota that one request is taken to leave for
	// the next, so that greedy strangers cannot price us out.
	minShare = 8

	// cushion is the most of a quota that is left unspent for fear of a wrong price.
	cushion = 0.05

	// alonePrice is a price too close to 1 to be a sign of strangers.
	alonePrice = 1.05
)

// inexact reports whether a request may take more or less than it is charged.
func (p *price) inexact() bool { return p.Estimated || p.Strangers }

// factor returns the price in a quota of the given size.
func (p *price) factor(size float64, dripping bool) float64 {
	spent, weight := p.Spent+p.BatchSpent, p.Weight+p.BatchWeight
	switch {
	case !p.inexact() || weight <= 0 || spent <= 0:
		return 1
	case p.Estimated:
		return spent / weight
	}
	if dripping { // a high price only spaces requests out, and wastes nothing
		size *= minShare / 2
	}
	return max(min(spent/weight, size/minShare), 1)
}

// doubt returns the credit to leave unspent in case a cost is too low.
func (p *price) doubt(cost, size float64) float64 {
	switch {
	case p.Estimated:
		return min(1.5*cost, cushion*size)
	case p.Shared && cushion*size >= 1:
		// A stranger who finds nothing left cannot be seen, and would starve.
		return min(max(cost/4, 1), cushion*size)
	}
	return 0
}

func (p *price) suspectStrangers() { p.Strangers, p.Shared, p.Quiet = true, true, 0 }

// learn compares the fall in the quota with the weight sent meanwhile.
func (p *price) learn(s *sighting, r *refill) {
	if s.refused || s.left < p.Since {
		return
	}
	switch {
	case p.Batch.N == 0 && p.Estimated && p.Weight == 0:
		// All that is gone may be this request's doing. Assume so, briefly.
		p.Spent, p.Weight = min(s.size-s.remaining, max(s.weight, s.size/minShare))/minShare, s.weight/minShare
	case s.left < p.Batch.Back:
	case !r.Drip.On && (s.remaining > p.Batch.Remaining || r.Latest.Earliest != 0 && s.back >= r.Latest.Earliest):
		p.closeBatch(s)
		p.Previous, p.Since = batch{}, s.left // what may have come back hides what was spent
	default:
		p.closeBatch(s)
	}
	p.Batch.add(s)
	p.limitBy(s)

	if p.Previous.N > 0 {
		rate := r.Drip.rate()
		if p.Estimated && !r.Drip.Lumpy && (r.Drip.On || r.Trust == 0) { // a drip that went unseen would make the price too low
			rate = max(rate, r.Drip.Implied)
		}
		returned := rate * (p.Batch.Left - p.Previous.Left)
		p.BatchWeight = p.Batch.Weighed - p.Previous.Weighed
		p.BatchSpent = p.Previous.Remaining - p.Batch.Remaining + returned
		expected := p.BatchWeight * p.factorSoFar()
		overflowed := returned > s.size-p.Previous.Remaining+expected
		if lump := p.BatchSpent < -expected-cushion*s.size; overflowed || lump {
			p.BatchWeight, p.BatchSpent = 0, 0
		}
	}
}

// limitBy lowers an estimate that is more than all that is gone from the quota.
// Nothing else corrects one in a quota that refills between answers.
func (p *price) limitBy(s *sighting) {
	if gone := s.size - s.remaining; p.Estimated && gone > 0 && gone < s.weight*p.factorSoFar() {
		p.Spent, p.Weight = p.Spent+max(gone, s.weight/4), p.Weight+s.weight
	}
}

// restart measures from the next answer on, as the weight so far was not sent in order.
func (p *price) restart() {
	p.Previous, p.Batch, p.BatchSpent, p.BatchWeight = batch{}, batch{}, 0, 0
}

func (p *price) closeBatch(s *sighting) {
	p.Spent, p.Weight = p.Spent+p.BatchSpent, p.Weight+p.BatchWeight
	if memory := priceMemory * s.weight; p.Weight > 2*memory {
		p.Spent, p.Weight = p.Spent*memory/p.Weight, memory
	}
	if p.Quiet += p.BatchWeight; p.Spent > alonePrice*p.Weight {
		p.Quiet = 0
	} else if p.Quiet > s.size {
		p.Strangers = false
	}
	p.Previous, p.Batch, p.BatchSpent, p.BatchWeight = p.Batch, batch{}, 0, 0
}

// factorSoFar is the price by the closed batches alone.
func (p *price) factorSoFar() float64 {
	if p.Weight <= 0 {
		return 1
	}
	return p.Spent / p.Weight
}

// refused raises the price, once for all the requests that left at the old one.
func (p *price) refused(left, back instant) {
	if p.inexact() && left >= p.RaisedAt {
		p.Spent, p.RaisedAt = 1.5*p.Spent, back
	}
}

// shareWith starts from the knowledge that n programs spend the quota alike.
func (p *price) shareWith(n int) {
	p.suspectStrangers()
	if p.Weight <= 0 || p.Spent <= 0 {
		p.Spent, p.Weight = 1, 1
	}
	p.Weight /= float64(n)
}
