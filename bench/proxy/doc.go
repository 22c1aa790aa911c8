// Package proxy measures "pacer proxy" and "pacer gateway" beside a bare
// httputil.ReverseProxy, each in a process of its own, with no limit in reach.
//
//	go test ./proxy -run '^$' -bench . -benchtime 100x
//
// The three take short turns, so that a busy machine slows them all alike.
// Each figure is a ratio to the bare proxy, and more is better: x-name is
// throughput, and x-name-cpu is requests for each second of its processor time.
package proxy
