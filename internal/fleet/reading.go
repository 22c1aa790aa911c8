package fleet

import (
	"time"

	"example.com/pacer/internal/clock"
)

// A reading is what one answer said of a counter.
type reading struct {
	Left, Back    clock.Instant // the server counted the request in between; zeros if there is no reading
	Remaining     float64
	Weight        float64       // of the request
	Reset         time.Duration // as it was given, or 0
	Absolute      bool          // it was given as a point in time
	Earliest, Due clock.Instant // bounds on the reset, or zeros
	Refused       bool          // for want of this quota
	Path, ID      uint32        // of the request
}

// clockError is how far two replicas may be out in the times that they give. A busy machine
// delays the replies that set their clocks by much more than a nearby server takes to answer.
const clockError = 50 * time.Millisecond

// merge keeps whichever of two readings was counted last, and reports whether that is other.
// Of requests that were in flight together, the last to be counted left the least. So too
// of those that the clocks cannot tell apart, unless a reset may have come in between.
func (r *reading) merge(other reading) bool {
	later := other.Left >= r.Back
	together := other.Back > r.Left || other.Left.Add(clockError) > r.Back && r.Back < other.Earliest
	lower := together && (other.Remaining < r.Remaining || other.Refused && !r.Refused)
	if !later && !lower {
		return false
	}
	// Answers that come at different times round one reset differently, which narrows it.
	if other.Back < r.Earliest && other.Earliest <= r.Due && r.Earliest <= other.Due && !other.Refused && !r.Refused {
		other.Earliest, other.Due = max(r.Earliest, other.Earliest), min(r.Due, other.Due)
	}
	*r = other
	return true
}

// impliedRate returns what comes back each second if the reset is when a bucket is full again.
func (r *reading) impliedRate(size float64) float64 {
	return max(size-r.Remaining, 1) / max(r.Due.Sub(r.Back), r.Reset, time.Millisecond).Seconds()
}

// contradicts reports whether r found a quota full that an answer to another
// path or id had left short of full until later. No one counter does that.
func (r *reading) contradicts(earlier *reading, size float64) bool {
	elsewhere := r.Path != earlier.Path || r.ID != earlier.ID
	return elsewhere && !r.Refused && r.Remaining+r.Weight == size && earlier.Remaining < size &&
		r.Left >= earlier.Back && r.Back < earlier.Earliest
}

// scarce reports whether a reading is too low for any replica to go without a lease.
func (r *reading) scarce(limit int64) bool {
	return r.Remaining-float64(limit)/4 < plentyReplicas*r.Weight
}
