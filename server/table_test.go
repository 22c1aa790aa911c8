package server

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATableHoldsWhatAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 7))
	var got table
	want := map[counterID]int64{}
	for now := range int64(3000) {
		if got.crowded() || random.IntN(50) == 0 {
			got.removeExpired(now)
			got.fit(1 << 20)
			for id, full := range want {
				if full <= now {
					require.Nil(t, got.find(id))
					delete(want, id)
				}
			}
		}
		id, full := counterID(random.Uint64())|usedID, now+random.Int64N(1+now%700)
		c := got.insert(id)
		c.full, want[id] = full, full
		got.setExtra(c, extra{debt: full + 1})

		require.Equal(t, len(want), got.size)
		require.Len(t, got.extras, got.size)
		for id, full := range want {
			var a account
			if got.read(got.find(id), &a); a.debt != full+1 {
				t.Fatalf("at %d, a counter is lost", now)
			}
		}
	}
}
