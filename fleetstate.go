package pacer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"time"
)

// fleetState is what a [FleetRecord] holds: a checksum, a space, and this as
// JSON. The names of its fields, and of all that a ledger holds, are a stored
// format: later releases must read them. Fields may be added. A change of
// meaning needs a new fleetFormat, which also gives the record a new key.
type fleetState struct {
	Format int

	// When it was written, by the ledger's clock and by the store's. The first
	// began as some replica's, and the second tells how far it has run since.
	At, StoreAt instant

	Ledger ledger
	Leases leases
}

const (
	fleetFormat = 1

	// A record outlives its last reset or pause by recordGrace, up to maxRecordTTL.
	recordGrace  = 10 * time.Minute
	maxRecordTTL = 48 * time.Hour
)

// clock returns the ledger's time at the given time of the store. It does not
// run backwards, even if the store's does.
func (s fleetState) clock(storeNow instant) instant {
	return s.At.Add(max(storeNow.Sub(s.StoreAt), 0))
}

// record encodes s as a new version. It fails only on a number that is not finite.
func (s fleetState) record() (FleetRecord, error) {
	data, err := json.Marshal(s)
	until := max(s.At, s.Ledger.PausedUntil)
	for _, a := range s.Ledger.Accounts {
		until = max(until, a.PausedUntil, a.Refill.Latest.Due, s.At.Add(a.Refill.Longest))
	}
	return FleetRecord{
		Version: rand.Uint64() | 1, // never 0, and no count that a lost record could repeat
		Data:    append(append(checksum(data), ' '), data...),
		TTL:     max(min(until.Sub(s.At), maxRecordTTL-recordGrace), 0) + recordGrace,
	}, err
}

// checksum keeps a damaged record from being believed. One wrong digit could
// otherwise pause a fleet for years.
func checksum(data []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(data)) }

func decodeFleetState(record []byte) (state fleetState, ok bool) {
	sum, data, _ := bytes.Cut(record, []byte(" "))
	if !bytes.Equal(sum, checksum(data)) || json.Unmarshal(data, &state) != nil ||
		state.Format != fleetFormat || slices.Contains(state.Ledger.Accounts, nil) {
		return fleetState{}, false
	}
	for _, r := range state.Ledger.Routes {
		if slices.ContainsFunc(r.Links, func(k link) bool { return state.Ledger.account(k.Bucket) == nil }) {
			return fleetState{}, false
		}
	}
	return state, true
}
