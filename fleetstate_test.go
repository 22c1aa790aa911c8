package pacer

import (
	"bytes"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/dialect"
	"example.com/pacer/internal/request"
)

// busyFleetState has a quota, a route, a pause and a request in flight.
func busyFleetState() fleetState {
	const now = instant(1e18)
	s := fleetState{Format: fleetFormat, At: now, StoreAt: now.Add(time.Hour)}
	d, own := demand{target: request.NewTarget(http.MethodGet, "/items", 0)}, limits{maxWait: defaultMaxWait}
	var t ticket
	s.Ledger.take(&d, &t, &own, now)
	quota := dialect.Quota{Limit: 100, Remaining: 99, Reset: time.Minute}
	s.Ledger.settle(&d, &t, &outcome{back: now + 1, status: http.StatusOK, report: dialect.Report{Quotas: []dialect.Quota{quota}}})
	before := loadOf(&s.Ledger)
	s.Ledger.take(&d, &t, &own, now+2)
	s.Leases.renew(7, &s.Ledger, before, now+2)
	s.Ledger.PausedUntil = now.Add(2 * time.Hour)
	return s
}

func TestFleetStateRoundTrips(t *testing.T) {
	state := busyFleetState()
	record, err := state.record()
	require.NoError(t, err)
	decoded, ok := decodeFleetState(record.Data)
	require.True(t, ok)
	assert.Equal(t, state, decoded)
	assert.Equal(t, 2*time.Hour+recordGrace, record.TTL)

	for i := range record.Data {
		damaged := bytes.Clone(record.Data)
		damaged[i] ^= 1
		_, ok := decodeFleetState(damaged)
		assert.False(t, ok, "a flipped bit in byte %d", i)
	}
}

func TestFleetStateThatIsNotFiniteIsNotStored(t *testing.T) {
	state := busyFleetState()
	state.Ledger.Accounts[0].Edge = math.Inf(1)
	_, err := state.record()
	assert.Error(t, err)
}

func TestSilentReplicaIsWrittenOffAndThenForgotten(t *testing.T) {
	s := busyFleetState()
	a := s.Ledger.Accounts[0]
	assert.False(t, s.Leases.expire(&s.Ledger, s.At.Add(leaseTerm/2)))
	assert.Equal(t, 1.0, a.inFlight())

	assert.True(t, s.Leases.expire(&s.Ledger, s.At.Add(2*leaseTerm)))
	assert.Zero(t, a.inFlight())
	assert.Len(t, s.Leases, 1)

	assert.False(t, s.Leases.expire(&s.Ledger, s.At.Add(2*rosterTerm)))
	assert.Empty(t, s.Leases)
}

// The checksum stops all but a chance in four billion, so this goes past it.
func FuzzDecodeFleetState(f *testing.F) {
	record, err := busyFleetState().record()
	require.NoError(f, err)
	_, data, _ := bytes.Cut(record.Data, []byte(" "))
	f.Add(data)
	f.Add([]byte(`{"Format":1,"Ledger":{"Accounts":[null]}}`))
	f.Add([]byte(`{"Format":1,"Ledger":{"Routes":[{"Links":[{"Bucket":3}]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		state, ok := decodeFleetState(append(append(checksum(data), ' '), data...))
		if !ok {
			return
		}
		state.Leases.expire(&state.Ledger, state.At.Add(time.Minute))
		state.Ledger.lane(&demand{})
		if record, err := state.record(); err == nil {
			assert.True(t, 0 < record.TTL && record.TTL <= maxRecordTTL, "it would be kept for %v", record.TTL)
			_, ok = decodeFleetState(record.Data)
			assert.True(t, ok, "what was read cannot be written back")
		}
	})
}
