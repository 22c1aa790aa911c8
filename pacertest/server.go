// Package pacertest starts a rate-limited HTTP server to test clients against,
// in the manner of net/http/httptest.
//
// [NewServer] starts one for a test and [Start] for a program. The [API] says
// which limits the server enforces and how it tells of them; options add
// latency, clock skew or a handler of your own, and [InMemory] lets a test of
// hours run at once under testing/synctest. A running [Server] can be told to
// fail, and reports what became of each request.
package pacertest

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
)

// idleConns lets the workers of a large job keep their connections between requests.
const idleConns = 1024

// A Server is a running, rate-limited HTTP server. Its methods are safe for concurrent use.
type Server struct {
	// URL is the base URL, of the form http://host:port with no trailing slash.
	URL string

	config    config
	limited   http.Handler // the API around the configured handler
	faults    faults
	journal   journal
	transport *http.Transport
	stop      func()
}

// NewServer starts a server that is closed when the test ends. It fails the
// test if api or an option is invalid.
func NewServer(tb testing.TB, api API, opts ...Option) *Server {
	tb.Helper()
	s, err := Start(api, opts...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Start starts a server outside a test. The caller must close it.
func Start(api API, opts ...Option) (*Server, error) {
	s := &Server{config: config{handler: api.defaultHandler()}}
	for _, opt := range opts {
		opt(&s.config)
	}
	if err := s.start(api); err != nil {
		return nil, fmt.Errorf("pacertest: %w", err)
	}
	return s, nil
}

func (s *Server) start(api API) (err error) {
	if err := s.config.validate(); err != nil {
		return err
	}
	if s.limited, err = api.around(http.HandlerFunc(s.admit)); err != nil {
		return err
	}
	listener, err := s.listen()
	if err != nil {
		return err
	}
	s.URL = "http://" + listener.Addr().String()
	s.stop = sync.OnceFunc(serve(listener, http.HandlerFunc(s.exchange)))
	return nil
}

// listen opens the server's end of the network, and prepares the client's.
func (s *Server) listen() (net.Listener, error) {
	s.transport = &http.Transport{MaxIdleConnsPerHost: idleConns}
	if s.config.inMemory {
		s.transport.DialContext = dialInMemory
		return listenInMemory(), nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

// serve runs an HTTP server until stop is called. No goroutine of the server
// outlives stop, which a synctest bubble would report as a deadlock.
func serve(listener net.Listener, handler http.Handler) (stop func()) {
	requests, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	srv := &http.Server{
		Handler:     handler,
		BaseContext: func(net.Listener) context.Context { return requests },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				running.Add(1)
			case http.StateClosed, http.StateHijacked:
				running.Done()
			}
		},
	}
	running.Go(func() { _ = srv.Serve(listener) }) // it ends with ErrServerClosed
	return func() {
		_ = srv.Close() // nothing is left to do about a listener that will not close
		cancel()
		running.Wait()
	}
}

// Transport returns a plain transport that reaches the server, for the client
// under test to wrap. An in-memory server can be reached in no other way.
func (s *Server) Transport() http.RoundTripper { return s.transport }

// Client returns a new client that uses [Server.Transport].
func (s *Server) Client() *http.Client { return &http.Client{Transport: s.transport} }

// Close cuts all connections and waits for the handlers to return. It may be
// called more than once, and the server's reports remain readable.
func (s *Server) Close() {
	s.stop()
	s.transport.CloseIdleConnections()
}
