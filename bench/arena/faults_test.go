package arena

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Trouble that is no rate limit.

// A failure is a bad answer.
type failure struct {
	status     int // or 0 for a connection that is refused
	retryAfter int // seconds, or 0
}

func (f failure) write(w http.ResponseWriter) {
	if f.status == 0 {
		behind(w).err = &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		return
	}
	if f.retryAfter > 0 {
		set(w, "Retry-After", f.retryAfter)
	}
	w.WriteHeader(f.status)
}

// failing fails the requests that fails picks, given the time since the server
// started. They do not reach the inner server.
func failing(f failure, inner newServer, fails func(*answer, time.Duration) bool) newServer {
	return func(t *testing.T) http.Handler {
		h, start := inner(t), time.Now()
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if fails(behind(w), time.Since(start)) {
				f.write(w)
				return
			}
			h.ServeHTTP(w, r)
		})
	}
}

// flaky fails a part of the attempts at random, whatever their rate.
func flaky(part float64, f failure, inner newServer) newServer {
	return failing(f, inner, func(a *answer, _ time.Duration) bool {
		a.noise = !a.polling && a.rng.Float64() < part
		return a.noise
	})
}

// down fails everything for a while.
func down(from, lasts time.Duration, f failure, inner newServer) newServer {
	return failing(f, inner, func(_ *answer, now time.Duration) bool { return from <= now && now < from+lasts })
}

// broken always fails the calls that are doomed.
func broken(f failure, inner newServer) newServer {
	return failing(f, inner, func(a *answer, _ time.Duration) bool { return a.doomed })
}

// lying adds headers about a quota that does not exist. lie gives what remains
// of 100 in the nth answer, and when that is reset.
func lying(lie func(n int, a *answer) (remaining int, reset time.Duration), inner newServer) newServer {
	return func(t *testing.T) http.Handler {
		h, n := inner(t), 0
		return serial(func(w http.ResponseWriter, r *http.Request) {
			n++
			remaining, reset := lie(n, behind(w))
			trio("", relative, false)(w, plan{burst: 100}, verdict{admitted: true, remaining: remaining, reset: reset}, 0)
			h.ServeHTTP(w, r)
		})
	}
}

// cached answers a part of the requests from a cache, with the headers of
// someone who had all but spent their quota. mark is the header that says so, if any.
func cached(part float64, mark string, inner newServer) newServer {
	name, value, marked := strings.Cut(mark, ": ")
	return func(t *testing.T) http.Handler {
		h := inner(t)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			a := behind(w)
			if a.doomed || a.rng.Float64() >= part {
				h.ServeHTTP(w, r)
				return
			}
			if marked {
				set(w, name, value)
			}
			trio("", relative, false)(w, plan{burst: 60}, verdict{admitted: true, remaining: a.rng.IntN(3), reset: 40 * minute}, 0)
		})
	}
}
