package pacertest

import (
	"fmt"
	"net/http"
	"sync"
	"time"
)

// Concurrent poses as an API that limits how many requests it works on at once,
// and not their rate. Each takes one of n places, waits for d, and keeps its
// place until the handler returns. Nothing is published, and a refusal is a bare 429.
func Concurrent(n int, d time.Duration) API {
	return API{wrap: func(next http.Handler) (http.Handler, error) {
		if n < 1 {
			return nil, fmt.Errorf("concurrency must be at least 1, not %d", n)
		}
		if d < 0 {
			return nil, fmt.Errorf("work of %v is negative", d)
		}
		p := places{each: n, taken: map[string]int{}}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			credential := anyCredential(r).ID
			if !p.take(credential) {
				http.Error(w, http.StatusText(http.StatusTooManyRequests), http.StatusTooManyRequests)
				return
			}
			defer p.leave(credential)
			work(r, d)
			next.ServeHTTP(w, r)
		}), nil
	}}
}

// places counts each credential's requests in progress.
type places struct {
	each int

	mu    sync.Mutex
	taken map[string]int
}

func (p *places) take(credential string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[credential] == p.each {
		return false
	}
	p.taken[credential]++
	return true
}

func (p *places) leave(credential string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken[credential]--; p.taken[credential] == 0 {
		delete(p.taken, credential)
	}
}
