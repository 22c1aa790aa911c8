package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

const clients = 16

// An exchange is a kind of request, and its answer.
type exchange struct {
	name     string
	up, down int  // bytes of body
	chunked  bool // the answer states no length
	perTurn  int
}

var exchanges = []exchange{
	{name: "get-100B", down: 100, perTurn: 320},
	{name: "get-2KB-chunked", down: 2 << 10, chunked: true, perTurn: 320},
	{name: "post-2KB", up: 2 << 10, down: 2 << 10, perTurn: 320},
	{name: "post-100KB", up: 100 << 10, down: 20 << 10, perTurn: 96},
	{name: "get-4MB", down: 4 << 20, perTurn: 16},
	{name: "get-4MB-chunked", down: 4 << 20, chunked: true, perTurn: 16},
	{name: "post-4MB", up: 4 << 20, down: 100, perTurn: 16},
}

func BenchmarkForward(b *testing.B) {
	command := buildPacer(b)
	for _, e := range exchanges {
		b.Run(e.name, func(b *testing.B) {
			api := httptest.NewServer(e.answer())
			defer api.Close()
			bare := startBare(b, api.URL)
			all := []*process{bare, startProxy(b, command, api.URL), startGateway(b, command, api.URL)}

			upload, turns := document(e.up), map[*process][]time.Duration{}
			for round := 0; b.Loop(); round++ {
				for i := range all {
					p, began := all[(round+i)%len(all)], time.Now()
					require.NoError(b, e.turn(p, upload))
					turns[p] = append(turns[p], time.Since(began))
				}
			}

			b.ReportMetric(0, "ns/op")
			bareCPU := bare.stop()
			for _, p := range all[1:] {
				b.ReportMetric(medianRatio(turns[bare], turns[p]), "x-"+p.name)
				b.ReportMetric(bareCPU.Seconds()/p.stop().Seconds(), "x-"+p.name+"-cpu")
			}
		})
	}
}

// document returns so many bytes of JSON.
func document(size int) []byte {
	const start, item, end = `{"items":[`, `{"id":1042,"title":"A few words of ordinary text","done":false},`, `{}]}`
	if size == 0 {
		return nil
	}
	items := strings.Repeat(item, (size-len(start+end))/len(item))
	return []byte(start + items + end + strings.Repeat(" ", size-len(start+items+end)))
}

// answer is an API with a quota that is never near its end.
func (e exchange) answer() http.HandlerFunc {
	const limit = 1_000_000_000
	body, reset := document(e.down), strconv.FormatInt(time.Now().Add(time.Hour).Unix(), 10)
	var used atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the client reports any error
		h := w.Header()
		h.Set("Content-Type", "application/json; charset=utf-8")
		h.Set("Cache-Control", "private, max-age=60")
		h.Set("Etag", `W/"5d41402abc4b2a76b9719d911017c592"`)
		h.Set("X-Request-Id", "0b9f2c1e-7a44-4f0e-9d5b-3c6a1f8e2d70")
		h.Set("X-Ratelimit-Limit", strconv.Itoa(limit))
		h.Set("X-Ratelimit-Remaining", strconv.FormatInt(limit-used.Add(1), 10))
		h.Set("X-Ratelimit-Reset", reset)
		if e.chunked {
			h.Set("Transfer-Encoding", "chunked")
		} else {
			h.Set("Content-Length", strconv.Itoa(len(body)))
		}
		_, _ = w.Write(body)
	}
}

// turn has all the clients send their part of a turn's requests through p.
func (e exchange) turn(p *process, upload []byte) error {
	var group errgroup.Group
	for range clients {
		group.Go(func() (err error) {
			for i := 0; i < e.perTurn/clients && err == nil; i++ {
				err = e.send(p, upload)
			}
			return err
		})
	}
	return group.Wait()
}

func (e exchange) send(p *process, upload []byte) error {
	method := http.MethodGet
	if e.up > 0 {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, p.url+"/v1/items/42?page=2", bytes.NewReader(upload))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.Header.Set("Authorization", "Bearer 0123456789abcdef0123456789abcdef01234567")
	resp, err := p.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK || n != int64(e.down) {
		return fmt.Errorf("%s answered %s with %d bytes: %w", p.name, resp.Status, n, err)
	}
	return nil
}

// medianRatio compares each round's turns with each other.
func medianRatio(a, b []time.Duration) float64 {
	ratios := make([]float64, len(a))
	for i := range ratios {
		ratios[i] = a[i].Seconds() / b[i].Seconds()
	}
	slices.Sort(ratios)
	return ratios[len(ratios)/2]
}
