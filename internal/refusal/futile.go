package refusal

// Some requests are refused for their own sake, such as those for a locked object. In time their retries
// hold every worker of a job, and look like a limit that lets nothing through. But a limit, like noise,
// refuses new calls as often as retries, and lets the retries through in the end.

// futility is the evidence that a blame's refused calls stay refused, while the others get through.
type futility struct {
	admitted, refused int // first attempts
	recovered         int // retries that were admitted
	vain              int // retries that were refused while new calls were not
}

const (
	// So many retries in vain are more than bad luck.
	enoughVain = 3

	// New calls get through if so many are admitted for each that is refused.
	getThrough = 4

	// manyNewcomers that are refused in one spell are no coincidence.
	manyNewcomers = 4
)

func (f *futility) admit(retry bool) {
	if retry {
		f.recovered++
	} else {
		f.admitted++
	}
}

// refuse notes a refusal, in a spell that has refused so many new calls.
func (f *futility) refuse(r refusal, newcomers int) {
	switch {
	case r.attempts == 0:
		f.refused++
	case r.beside > 0: // a cap on concurrency refuses retries too, while each worker that it lets in goes on to its next call
	case 2*newcomers >= f.refused-f.recovered: // this spell accounts for most of the calls that wait
	case f.recovered == 0, newcomers <= 1 && r.attempts > 1: // noise often refuses one retry
		f.vain++
	}
	if f.refused == longMemory {
		*f = futility{f.admitted / 2, f.refused / 2, f.recovered / 2, f.vain / 2}
	}
}

// retriesAreFutile reports whether the refusal of a retry says nothing of other calls.
func (q *inquiry) retriesAreFutile() bool {
	f, s := &q.futility, &q.spell
	shown := f.admitted >= getThrough*f.refused && f.vain >= enoughVain+f.recovered/2
	return shown && (!s.blocks || s.newcomers < manyNewcomers)
}

// excuses reports whether r is a retry that waiting for the spell's end would not help, so that it only backs off.
// Probes grow ever rarer: were they all the attempts there are, calls that cannot succeed would take days to fail.
func (q *inquiry) excuses(r *Request) bool {
	s := &q.spell
	return r.Attempts > 0 && (q.retriesAreFutile() && !q.proven() || s.blocks && s.last.left.Sub(s.first.left) > r.Belief)
}

// endsFutileSpell reports whether the spell that opener ends was only some calls that were refused again and again.
// With one worker, the only sign of that is a new call that gets through just after one has given up.
func (q *inquiry) endsFutileSpell(opener sending) bool {
	s := &q.spell
	gaveUp := opener.left == s.newcomer && s.fewest == 0 && s.refusals > oftenRefused*max(s.newcomers, 1)
	if gaveUp && s.newcomers <= 1 {
		q.futility.vain += s.refusals
	}
	return gaveUp || q.retriesAreFutile() && s.newcomers < manyNewcomers
}
