package pacertest_test

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

func TestByIDCountsEachIDApartUnderOneName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.ByID(server.PerMinute(1)), pacertest.InMemory(), pacertest.WithSkew(time.Second))
		time.Sleep(1250 * time.Millisecond)
		first, other := send(t, srv, "PUT", "/v10/channels/1/pins/5", ""), send(t, srv, "PUT", "/v10/channels/2/pins/5", "")
		assert.Equal(t, 200, other.StatusCode)
		assert.Equal(t, first.Header.Get("X-RateLimit-Bucket"), other.Header.Get("X-RateLimit-Bucket"))
		assert.Equal(t, "946684861.000", first.Header.Get("X-RateLimit-Reset"))

		refusal := send(t, srv, "PUT", "/v10/channels/1/pins/6", "")
		assert.Equal(t, "59", refusal.Header.Get("Retry-After"))
		assert.Contains(t, refusal.body, `"retry_after":58.75`)

		route := send(t, srv, "GET", "/v10/channels/1/pins/5", "")
		assert.Equal(t, 200, route.StatusCode)
		assert.NotEqual(t, first.Header.Get("X-RateLimit-Bucket"), route.Header.Get("X-RateLimit-Bucket"))
	})
}

func TestByMethodCountsEachPathApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.ByMethod(server.PerMinute(1)), pacertest.InMemory())
		assert.JSONEq(t, `{"ok":true}`, send(t, srv, "POST", "/api/users.list", "").body)
		assert.Equal(t, 200, send(t, srv, "POST", "/api/users.info", "").StatusCode)

		refusal := send(t, srv, "GET", "/api/users.list?cursor=2", "")
		assert.Equal(t, 429, refusal.StatusCode)
		assert.Equal(t, []string{"Retry-After"}, quotaHeaders(refusal))
		time.Sleep(time.Minute)
		assert.Equal(t, 200, send(t, srv, "POST", "/api/users.list", "").StatusCode)
	})
}

func TestConcurrentFreesAPlaceWhenACallEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := pacertest.NewServer(t, pacertest.Concurrent(3, time.Second), pacertest.InMemory())
		start := time.Now()
		for range 2 {
			var calls sync.WaitGroup
			for range 5 {
				calls.Go(func() { send(t, srv, "GET", "/", "") })
			}
			calls.Go(func() { assert.Equal(t, 200, send(t, srv, "GET", "/", "", "X-Api-Key", "other").StatusCode) })
			calls.Wait()
		}
		assert.Equal(t, []int{8, 4}, []int{srv.Admitted(), srv.Refused()})
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}

func TestGraphQLTellsOfItsBucketInTheBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shop := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if asked, _ := io.ReadAll(r.Body); strings.Contains(string(asked), "broken") {
				http.Error(w, "oops", http.StatusBadGateway)
				return
			}
			_, _ = io.WriteString(w, `{"data":{"id":9007199254740993},"extensions":{"trace":1}}`)
		})
		srv := pacertest.NewServer(t, pacertest.GraphQL(server.Limit{Count: 10, Period: time.Second, Burst: 100}),
			pacertest.InMemory(), pacertest.WithHandler(shop))
		const costs61 = `{"query":"query($first: Int) { orders(first: $first) { id } tags(last:10) }","variables":{"first":50}}`
		const status = `"throttleStatus":{"maximumAvailable":100,"currentlyAvailable":39,"restoreRate":10}`

		first := send(t, srv, "POST", "/graphql", costs61)
		assert.Contains(t, first.body, "9007199254740993")
		assert.JSONEq(t, `{"data":{"id":9007199254740993},"extensions":{"trace":1,"cost":{"requestedQueryCost":61,"actualQueryCost":61,`+status+`}}}`, first.body)

		refusal := send(t, srv, "POST", "/graphql", costs61)
		assert.Equal(t, 200, refusal.StatusCode)
		assert.Empty(t, quotaHeaders(refusal))
		assert.JSONEq(t, `{"errors":[{"message":"Throttled","extensions":{"code":"THROTTLED"}}],`+
			`"extensions":{"cost":{"requestedQueryCost":61,"actualQueryCost":null,`+status+`}}}`, refusal.body)
		assert.Equal(t, 1, srv.Refused())

		assert.Contains(t, send(t, srv, "POST", "/graphql", `{"query":"{ a(first: 99999999999999999999) }"}`).body, "MAX_COST_EXCEEDED")
		assert.Equal(t, 400, send(t, srv, "POST", "/graphql", "{ a }").StatusCode)
		assert.Equal(t, 502, send(t, srv, "POST", "/graphql", `{"query":"{ broken }"}`).StatusCode)
		time.Sleep(2300 * time.Millisecond)
		assert.Contains(t, send(t, srv, "POST", "/graphql", costs61).body, `"data"`)
	})
}
