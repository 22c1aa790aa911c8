package pacertest

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"time"
)

// outcomeKey finds a request's *Outcome in its context. It is empty until settled.
type outcomeKey struct{}

// exchange takes one request across the network, past the faults, to the API and back.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request) {
	var outcome Outcome
	r = r.WithContext(context.WithValue(r.Context(), outcomeKey{}, &outcome))
	defer s.settle(r, Dropped) // unless it gets further

	s.travel(r.Context())
	if r.Context().Err() != nil || s.faults.requests.next() {
		panic(http.ErrAbortHandler)
	}
	answer := &hookedWriter{ResponseWriter: w, hook: func() {
		if r.Context().Err() == nil {
			s.settle(r, Refused) // unless it got to the handler
		}
		s.stamp(w.Header())
		s.travel(r.Context())
	}}
	if s.faults.inOutage() {
		s.settle(r, Unavailable)
		http.Error(answer, "Service Unavailable", http.StatusServiceUnavailable)
		return
	}
	s.limited.ServeHTTP(answer, r)
	answer.begin() // the handler may have written nothing
}

// admit is the handler behind the API.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) {
	s.settle(r, Admitted)
	if s.faults.responses.next() {
		s.config.handler.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	s.config.handler.ServeHTTP(w, r)
}

// settle records the request's outcome, if it has none yet.
func (s *Server) settle(r *http.Request, outcome Outcome) {
	if settled := r.Context().Value(outcomeKey{}).(*Outcome); *settled == "" {
		*settled = outcome
		s.journal.add(r, outcome)
	}
}

// travel takes the time of one way across the network, unless the connection ends.
func (s *Server) travel(ctx context.Context) {
	roundTrip := s.config.latency + rand.N(s.config.jitter+1)
	if roundTrip == 0 {
		return
	}
	select {
	case <-time.After(roundTrip / 2):
	case <-ctx.Done():
	}
}

// stamp puts the answer's times on the server's clock.
func (s *Server) stamp(h http.Header) {
	if _, set := h["Date"]; !set {
		h.Set("Date", time.Now().Add(s.config.skew).UTC().Format(http.TimeFormat))
	}
	stated := h.Get("X-RateLimit-Reset")
	whole, _, _ := strings.Cut(stated, ".")
	if reset, err := strconv.ParseInt(whole, 10, 64); err == nil {
		h.Set("X-RateLimit-Reset", strconv.FormatInt(reset+int64(s.config.skew/time.Second), 10)+stated[len(whole):])
	}
	for name := range h {
		if !strings.HasPrefix(name, anthropicPrefix) {
			continue
		}
		if reset, err := time.Parse(time.RFC3339, h.Get(name)); err == nil {
			h.Set(name, reset.Add(s.config.skew).Format(time.RFC3339))
		}
	}
}

// A hookedWriter calls its hook once, just before the answer's headers are written.
type hookedWriter struct {
	http.ResponseWriter
	hook  func()
	begun bool
}

func (w *hookedWriter) begin() {
	if !w.begun {
		w.begun = true
		w.hook()
	}
}

func (w *hookedWriter) WriteHeader(status int) {
	w.begin()
	w.ResponseWriter.WriteHeader(status)
}

func (w *hookedWriter) Write(p []byte) (int, error) {
	w.begin()
	return w.ResponseWriter.Write(p)
}

func (w *hookedWriter) Flush() {
	w.begin()
	w.ResponseWriter.(http.Flusher).Flush()
}

func (w *hookedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
