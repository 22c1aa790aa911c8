// Package body looks at HTTP bodies on their way, and leaves them whole for their readers.
package body

import (
	"io"
	"net/http"
	"sync"
)

// Present reports whether req has a body.
func Present(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// Replayable reports whether req can be sent again. Bodies are never buffered.
func Replayable(req *http.Request) bool { return !Present(req) || req.GetBody != nil }

// Length returns the length of req's body, or -1 if it is not stated.
func Length(req *http.Request) int64 {
	if req.ContentLength == 0 && Present(req) {
		return -1
	}
	return req.ContentLength
}

// RequestStart returns up to n bytes of req's body, read from a copy. It returns nil if there can be none.
func RequestStart(req *http.Request, n int) []byte {
	if !Present(req) || req.GetBody == nil {
		return nil
	}
	body, err := req.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close()
	start := make([]byte, n)
	n, _ = io.ReadFull(body, start) // most bodies are shorter
	return start[:n]
}

// hasStream reports whether resp has a body that may be wrapped. That of a 101
// is a connection, which the caller must be able to write to.
func hasStream(resp *http.Response) bool {
	return resp != nil && resp.Body != nil && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols
}

// After calls done once, when resp's body has been read or closed. If
// there is no body, or the connection is now the caller's, it calls it at once.
func After(resp *http.Response, done func()) {
	if !hasStream(resp) {
		done()
		return
	}
	resp.Body = &watchedBody{resp.Body, sync.OnceFunc(done)}
}

type watchedBody struct {
	body io.ReadCloser
	done func()
}

func (w *watchedBody) Read(b []byte) (int, error) {
	n, err := w.body.Read(b)
	if err != nil {
		w.done()
	}
	return n, err
}

func (w *watchedBody) Close() error {
	defer w.done()
	return w.body.Close()
}
