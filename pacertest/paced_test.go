package pacertest_test

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

// What an API publishes is enough for a client to keep within it.
func TestPacerIsNeverRefusedByAnAPIThatPublishes(t *testing.T) {
	for name, api := range map[string]pacertest.API{
		"ByID":    pacertest.ByID(server.PerMinute(10)),
		"GraphQL": pacertest.GraphQL(server.PerMinute(100)),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := pacertest.NewServer(t, api, pacertest.InMemory(), pacertest.WithLatency(50*time.Millisecond))
				client, start := &http.Client{Transport: pacer.NewTransport(srv.Transport())}, time.Now()
				for range 40 {
					resp, err := client.Post(srv.URL+"/shops/7/graphql", "application/json", strings.NewReader(`{"query":"{ orders(first: 9) { id } }"}`))
					require.NoError(t, err)
					resp.Body.Close()
				}
				assert.Equal(t, []int{40, 0}, []int{srv.Admitted(), srv.Refused()})
				assert.Less(t, time.Since(start), 200*time.Second, "it needs three minutes")
			})
		})
	}
}
