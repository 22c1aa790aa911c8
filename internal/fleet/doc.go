// Package fleet lets replicas that share a store pace as one client.
//
// Each scope has a record in the store. It holds plain facts: for each counter
// its size, the latest word on its credit and reset, and what was spent when;
// which routes spend which counters; and pauses (record.go, routes.go).
//
// A counter also has a line of leases. A replica appends a lease of, say, 5 to a
// line of 12. It may send its first request once the counter has credit for 13,
// and its last at 17, and needs no round trip for any of them (counter.go). The
// facts tell when that will be (refill.go). In the background it reports what it
// spent and heard, and takes its next lease: slice.go says how much, report.go and
// schedule.go when, and exchange.go makes the new record.
//
// While a quota has plenty of credit nobody needs a lease, or even reads the
// record: one small [Board] for the whole fleet tells which scopes have news.
// A replica that loses the store keeps to a share (share.go), which those that
// have not lost it leave unspent (standby.go).
//
// A [Member] is one replica's part in all this, for one scope. The package is pure:
// time and chance are passed in, and package fleetstore makes the round trips.
package fleet
