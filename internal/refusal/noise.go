package refusal

import (
	"math"
	"slices"
	"time"

	"example.com/pacer/internal/clock"
)

// noise is refusals that come at random, whatever the pace. It is the first
// explanation, and holds nobody back: each refused request backs off by itself.
// Two things tell against it: a streak of refusals that the strays before it
// would not lead one to expect, and a steady share that stops in a [trial].
type noise struct {
	latest []mark // refusals, in the order that they left

	patient bool // the latest call had no deadline

	strays float64 // refusals that were no part of a streak
	origin int     // the place from which they are counted

	calmRefused, calmSent float64       // in trials
	verified              float64       // the share that they have shown to be noise
	until                 clock.Instant // when that needs a new trial
}

const (
	// So much noise is always allowed for in a streak, and in a steady share.
	streakShare = 0.1
	steadyShare = 0.03

	// mostNoise is the most that is taken for noise.
	mostNoise = 0.5

	// A limit that is spent refuses about this share.
	spentShare = 0.9

	// The logs of the odds that tell against noise. At a tenth, they take four refusals in a row,
	// or three that state a wait, which the server means others to heed.
	streakOdds = 8.5
	statedOdds = 6.5
	steadyOdds = 5

	// Where a limit is expected and strays are rarer than quietShare, two refusals in a dozen requests
	// are enough. The odds that it takes grow with the strays, to those of a streak at a seventh.
	quietShare   = 0.005
	clusterOdds  = 1.9
	oddsPerShare = 50

	// A steady share is measured on at least so many refusals.
	leastSteady = 8

	rememberedRefusals = 32
	rememberedRequests = 2000
)

// A mark is a refusal, and whether it has been counted as a stray.
type mark struct {
	sending
	stray bool
}

func (n *noise) add(r sending, stray bool) {
	i, _ := slices.BinarySearchFunc(n.latest, r, func(m mark, r sending) int { return m.place - r.place })
	if n.latest = slices.Insert(n.latest, i, mark{r, stray}); len(n.latest) > rememberedRefusals {
		n.latest = slices.Delete(n.latest, 0, 1)
	}
	if stray {
		n.strays++
	}
	if r.place-n.origin > rememberedRequests {
		n.strays, n.origin = n.strays/2, (n.origin+r.place)/2
	}
}

// share returns that of the strays before the latest k refusals. Few requests prove little, so it starts low.
func (n *noise) share(k int) float64 {
	before := n.latest[len(n.latest)-k].place - n.origin
	return min(max(n.strays-strays(n.latest[len(n.latest)-k:]), 0)/float64(max(before, 0)+10), mostNoise)
}

func strays(marks []mark) (n float64) {
	for _, m := range marks {
		if m.stray {
			n++
		}
	}
	return n
}

// against returns how many of the latest refusals tell against noise, or 0.
func (n *noise) against(expected expectation, stated bool) int {
	if expected == awaited && max(n.share(1), n.verified) < steadyShare {
		return 1
	}
	if expected > unexpected {
		if k := n.cluster(); k > 0 {
			return k
		}
	}
	return n.streak(stated)
}

// streak returns how many of the latest refusals are too close together for noise, or 0.
func (n *noise) streak(stated bool) int {
	newest := n.latest[len(n.latest)-1].place
	for i, first := range n.latest {
		k := len(n.latest) - i
		p, needed := max(n.share(k), n.verified, streakShare), streakOdds
		if stated && n.share(k) < steadyShare {
			needed = statedOdds
		}
		if odds(k, newest-first.place+1, spentShare, p) >= needed {
			return k
		}
	}
	return 0
}

// cluster is streak for requests that are expected to meet a limit, which need less proof.
func (n *noise) cluster() int {
	newest := n.latest[len(n.latest)-1].place
	for k := len(n.latest); k >= 2; k-- {
		span := max(newest-n.latest[len(n.latest)-k].place, 1)
		share, p := min(float64(k-1)/float64(span), spentShare), max(n.share(k), n.verified, quietShare)
		if share > p && odds(k-1, span, share, p) >= min(clusterOdds+oddsPerShare*(p-quietShare), streakOdds) {
			return k
		}
	}
	return 0
}

// steady returns a trial if a share above the usual has been refused for long enough to measure it.
func (n *noise) steady(now clock.Instant) *trial {
	usual := steadyShare
	if !n.patient { // a trial would cost a service more than a few refusals do
		usual = streakShare
	}
	if now < n.until {
		usual = max(n.verified, usual)
	}
	k := len(n.latest)
	first, middle, last := n.latest[0], n.latest[k/2], n.latest[k-1]
	share := min(float64(k-1)/float64(max(last.place-first.place, 1)), spentShare)
	if k < leastSteady || share <= usual || odds(k-1, last.place-first.place, share, usual) < steadyOdds {
		return nil
	}
	// Either half may hold an outage or a long wait, so the rate is that of the quicker.
	admitted, took := last.place-middle.place-(k-1-k/2), last.left.Sub(middle.left)
	if admitted < leastSteady/2-1 || took < time.Second/4 && k < rememberedRefusals || took < overtaking {
		return nil
	}
	perSecond := float64(admitted) / took.Seconds()
	if before := middle.left.Sub(first.left); before > time.Second {
		perSecond = max(perSecond, float64(middle.place-first.place-k/2)/before.Seconds())
	}
	return &trial{share: share, perSecond: perSecond}
}

// explain takes the latest k refusals for a limit's. It returns how many strays there were
// just before them, since the given time: the first requests to meet a limit arrive in no order.
func (n *noise) explain(k int, since clock.Instant) (heralds int) {
	before := n.latest[:len(n.latest)-k]
	n.pardon(int(strays(n.latest[len(before):])))
	n.latest = nil
	return int(strays(slices.DeleteFunc(before, func(m mark) bool { return m.left < since })))
}

// pardon takes back so many strays.
func (n *noise) pardon(k int) { n.strays = max(n.strays-float64(k), 0) }

// tried notes the end of a trial, which has shown at least the given share to be noise.
// The longer the refusals have gone on, the later the next.
func (n *noise) tried(t *trial, share float64, age time.Duration, now clock.Instant) {
	if n.calmSent > 2*longestTrial {
		n.calmRefused, n.calmSent = n.calmRefused/2, n.calmSent/2
	}
	n.calmRefused, n.calmSent = n.calmRefused+float64(t.refused), n.calmSent+float64(t.sent)
	n.verified = min(max(share, n.calmRefused/(n.calmSent+1)), mostNoise)
	n.latest, n.until = nil, now.Add(max(4*age, 30*time.Second))
}

// odds is the log of how much likelier k refusals in n are at the share p than at q.
func odds(k, n int, p, q float64) float64 {
	return float64(k)*math.Log(p/q) + float64(max(n-k, 0))*math.Log((1-p)/(1-q))
}
