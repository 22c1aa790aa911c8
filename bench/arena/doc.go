// Package arena races HTTP clients against rate-limited servers on a virtual
// clock, so that hours of traffic take a moment and machine noise plays no part.
//
// A client is told nothing about the server. It is scored on its refusals per
// 100 requests, on the requests it loses, and on its time over that of an
// oracle, which is let in at the first instant that the server would admit it.
//
// In the race for services, calls keep arriving and each has a timeout. A client
// is scored on the calls that succeed, over the oracle's, and on the writes that
// the server carries out for callers who have given up.
//
//	go test ./arena -run Services -v -peers
//	go test ./arena -run Courses -v -peers
//	go test ./arena -run Generated -v
package arena
