package pacertest_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

var twoAMinute = server.Rule{Limit: server.PerMinute(2)}

type answer struct {
	*http.Response
	body string
}

// send makes a request, with header given as names and values in turn.
func send(t *testing.T, srv *pacertest.Server, method, path, body string, header ...string) answer {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, srv.URL+path, strings.NewReader(body))
	require.NoError(t, err)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := srv.Client().Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	return answer{resp, string(text)}
}

func outcomes(srv *pacertest.Server) (all []pacertest.Outcome) {
	for _, r := range srv.Requests() {
		all = append(all, r.Outcome)
	}
	return all
}

func TestSocketAndMemoryCountAlike(t *testing.T) {
	for name, opts := range map[string][]pacertest.Option{"socket": nil, "memory": {pacertest.InMemory()}} {
		t.Run(name, func(t *testing.T) {
			srv := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: server.PerHour(20)}), opts...)
			var workers sync.WaitGroup
			for range 50 {
				workers.Go(func() { get(srv.Client(), srv.URL) })
			}
			workers.Wait()
			srv.Close()

			assert.Equal(t, 20, srv.Admitted())
			assert.Equal(t, 30, srv.Refused())
			_, err := srv.Client().Get(srv.URL)
			assert.ErrorContains(t, err, "refused")
		})
	}
}

func TestRequestsTellWhatAndWhen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rule := server.Rule{Limit: server.PerMinute(2), Algorithm: server.LeakyBucket}
		srv := pacertest.NewServer(t, pacertest.Limited(rule), pacertest.InMemory())
		start := time.Now()
		send(t, srv, "GET", "/a?page=1", "")
		send(t, srv, "POST", "/b", "{}")
		assert.Equal(t, []pacertest.Request{
			{Time: start, Method: "GET", URI: "/a?page=1", Outcome: pacertest.Admitted},
			{Time: start.Add(30 * time.Second), Method: "POST", URI: "/b", Outcome: pacertest.Admitted},
		}, srv.Requests())
	})
}

func TestLatencyFallsOnBothSidesOfTheDecision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		writesNothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory(),
			pacertest.WithLatency(4*time.Second), pacertest.WithHandler(writesNothing))
		for i, status := range []int{200, 200, 429} {
			start := time.Now()
			got := send(t, srv, "GET", "/", "")
			assert.Equal(t, status, got.StatusCode)
			assert.Equal(t, 4*time.Second, time.Since(start))
			assert.Equal(t, start.Add(2*time.Second), srv.Requests()[i].Time)
			assert.Equal(t, start.Add(2*time.Second).UTC().Format(http.TimeFormat), got.Header.Get("Date"))
		}
	})
}

func TestJitterVariesWithinItsBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory(),
			pacertest.WithLatency(time.Second), pacertest.WithJitter(time.Second))
		seen := map[time.Duration]bool{}
		for range 20 {
			start := time.Now()
			send(t, srv, "GET", "/", "")
			assert.WithinRange(t, time.Now(), start.Add(time.Second), start.Add(2*time.Second))
			seen[time.Since(start)] = true
		}
		assert.Greater(t, len(seen), 10)
	})
}

func TestSkewMovesDateAndResetTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory(), pacertest.WithSkew(-time.Hour))
		got := send(t, srv, "GET", "/", "")
		assert.Equal(t, "Fri, 31 Dec 1999 23:00:00 GMT", got.Header.Get("Date"))
		assert.Equal(t, "946681230", got.Header.Get("X-RateLimit-Reset"), "30 s after Date")
	})
}

func TestOutageEndsAndChargesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory())
		srv.Outage(time.Second)
		got := send(t, srv, "GET", "/", "")
		assert.Equal(t, 503, got.StatusCode)
		assert.Empty(t, got.Header.Get("Retry-After"))
		time.Sleep(time.Second)
		assert.Equal(t, "1", send(t, srv, "GET", "/", "").Header.Get("X-RateLimit-Remaining"))
		assert.Equal(t, []pacertest.Outcome{pacertest.Unavailable, pacertest.Admitted}, outcomes(srv))
	})
}

func TestDropsCutBeforeOrAfterTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handled := 0
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory(),
			pacertest.WithHandler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handled++ })))
		srv.DropRequests(1)
		srv.DropResponses(1)
		for want := range 2 {
			_, err := srv.Client().Post(srv.URL, "text/plain", strings.NewReader("order"))
			require.Error(t, err)
			assert.Equal(t, want, handled)
		}
		assert.Equal(t, "0", send(t, srv, "POST", "/", "").Header.Get("X-RateLimit-Remaining"))
		assert.Equal(t, []pacertest.Outcome{pacertest.Dropped, pacertest.Admitted, pacertest.Admitted}, outcomes(srv))
	})
}

func TestAnAbandonedRequestIsNotARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rule := server.Rule{Limit: server.PerMinute(1), MaxDelay: time.Hour}
		srv := pacertest.NewServer(t, pacertest.Limited(rule), pacertest.InMemory())
		send(t, srv, "GET", "/", "")
		impatient := srv.Client()
		impatient.Timeout = time.Second
		_, err := impatient.Get(srv.URL)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		synctest.Wait()
		assert.Equal(t, []pacertest.Outcome{pacertest.Admitted, pacertest.Dropped}, outcomes(srv))
	})
}

func TestALargeUploadIsRefusedInMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: server.PerHour(1)}), pacertest.InMemory())
		assert.Equal(t, 200, send(t, srv, "POST", "/", strings.Repeat("x", 4<<20)).StatusCode)
		assert.Equal(t, 429, send(t, srv, "POST", "/", strings.Repeat("x", 4<<20)).StatusCode)
	})
}

func TestHandlersStreamUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "first")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})
		srv := pacertest.NewServer(t, pacertest.Limited(twoAMinute), pacertest.InMemory(), pacertest.WithHandler(stream))
		resp, err := srv.Client().Get(srv.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		time.AfterFunc(time.Hour, srv.Close)
		body, err := io.ReadAll(resp.Body)
		assert.Equal(t, "first", string(body))
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	})
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	valid := pacertest.Limited(twoAMinute)
	for want, c := range map[string]struct {
		api pacertest.API
		opt pacertest.Option
	}{
		"the API is empty":                 {pacertest.API{}, pacertest.InMemory()},
		"no rules":                         {pacertest.Silent(), pacertest.InMemory()},
		`"search": a limit is required`:    {pacertest.GitHub(server.PerHour(1), server.Limit{}), pacertest.InMemory()},
		`"tokens": the count must be from`: {pacertest.LLM(server.PerHour(1), server.PerHour(-1)), pacertest.InMemory()},
		`model "a": `:                      {pacertest.LLM(manyRequests, manyRequests, pacertest.Model{Name: "a", Tokens: server.PerHour(-1)}), pacertest.InMemory()},
		`"a" is listed twice`:              {pacertest.LLM(manyRequests, manyRequests, pacertest.Model{Name: "a"}, pacertest.Model{Name: "a"}), pacertest.InMemory()},
		"token time -1ns is negative":      {pacertest.LLM(manyRequests, manyRequests, pacertest.Model{TokenTime: -1}), pacertest.InMemory()},
		"at least 1, not 0":                {pacertest.Concurrent(0, 0), pacertest.InMemory()},
		"work of -1s is negative":          {pacertest.Concurrent(1, -time.Second), pacertest.InMemory()},
		`"points": a limit is required`:    {pacertest.GraphQL(server.Limit{}), pacertest.InMemory()},
		"the handler is nil":               {valid, pacertest.WithHandler(nil)},
		"latency -1s is negative":          {valid, pacertest.WithLatency(-time.Second)},
		"jitter -1s is negative":           {valid, pacertest.WithJitter(-time.Second)},
		"whole number of seconds":          {valid, pacertest.WithSkew(time.Millisecond)},
	} {
		_, err := pacertest.Start(c.api, c.opt)
		assert.ErrorContains(t, err, want)
	}
}
