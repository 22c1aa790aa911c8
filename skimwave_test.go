package pacer

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWavingARequestThroughIsTheSameAsCheckingAndTakingIt(t *testing.T) {
	own, waved := &limits{maxWait: defaultMaxWait}, 0
	for seed := range uint64(40) {
		rng, now := rand.New(rand.NewPCG(seed, 1)), t0
		var l ledger
		quota := Quota{Limit: 10 + rng.Int64N(200), Cost: rng.Int64N(3), Reset: time.Minute}
		for quota.Remaining = quota.Limit; quota.Remaining > 5; {
			now = now.Add(time.Duration(rng.Int64N(int64(skimFor))))
			d := demand{path: newPath(http.MethodGet, []string{"/a", "/a", "/a", "/b"}[rng.IntN(4)])}
			var quick ledger
			require.NoError(t, json.Unmarshal(marshal(t, &l), &quick))

			var slow, fast ticket
			held := l.check(&d, own, nil, now).Until > now
			l.take(&d, &slow, own, now)
			if quick.wave(&d, &fast, own, now) {
				waved++
				require.False(t, held, "seed %d", seed)
				require.Equal(t, slow.charges, fast.charges, "seed %d", seed)
				require.Equal(t, marshal(t, &l), marshal(t, &quick), "seed %d", seed)
			}

			quota.Remaining -= max(quota.Cost, 1) + int64(rng.IntN(50)/49) // now and then, a stranger
			o := outcome{back: now.Add(time.Millisecond), status: http.StatusOK, report: Report{Quotas: []Quota{quota}}}
			if now = o.back; rng.IntN(40) == 0 {
				o.status, o.report.Refused, o.pause = http.StatusTooManyRequests, true, now.Add(skimFor)
			}
			l.settle(&d, &slow, &o)
		}
	}
	assert.Greater(t, waved, 100)
}

func marshal(t *testing.T, l *ledger) []byte {
	data, err := json.Marshal(l)
	require.NoError(t, err)
	return data
}
