package body

import (
	"io"
	"net/http"
	"sync"
	"time"
)

// Bounds on reading a response that the caller may never see.
const (
	maxPeekBytes = 64 << 10
	maxPeekTime  = time.Second
)

// Peek returns the start of resp's body, or as much as comes in time, and
// leaves the body to be read from its beginning. A short body is read to its
// end, which frees its connection.
func Peek(resp *http.Response) []byte {
	if !hasStream(resp) {
		return nil
	}
	if p, peeked := resp.Body.(*peekedBody); peeked {
		return p.soFar()
	}
	p := &peekedBody{body: resp.Body}
	p.grown.L = &p.mu
	resp.Body = p
	done := make(chan struct{})
	go func() { // ends when the body is closed, if not before
		defer close(done)
		p.readAhead()
	}()

	timer := time.NewTimer(maxPeekTime)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
	return p.soFar()
}

// A peekedBody is a response body whose start is read ahead. Its reader gets
// each byte as soon as it has come, since the rest may never come.
type peekedBody struct {
	body io.ReadCloser

	mu    sync.Mutex
	grown sync.Cond
	start []byte
	err   error // that ended the body within its start
	taken int   // how much of start has been read
}

func (p *peekedBody) readAhead() {
	chunk := make([]byte, 2<<10)
	for room := maxPeekBytes; room > 0; {
		n, err := p.body.Read(chunk[:min(len(chunk), room)])
		room -= n
		p.mu.Lock()
		p.start, p.err = append(p.start, chunk[:n]...), err
		p.mu.Unlock()
		p.grown.Broadcast()
		if err != nil {
			return
		}
	}
}

func (p *peekedBody) soFar() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.start[:len(p.start):len(p.start)]
}

func (p *peekedBody) Read(b []byte) (int, error) {
	p.mu.Lock()
	for p.taken == len(p.start) && p.err == nil && p.taken < maxPeekBytes {
		p.grown.Wait()
	}
	unread, err := p.start[p.taken:], p.err
	n := copy(b, unread)
	p.taken += n
	p.mu.Unlock()

	switch {
	case len(unread) > 0:
		return n, nil
	case err != nil:
		return 0, err
	}
	return p.body.Read(b)
}

func (p *peekedBody) Close() error { return p.body.Close() }
