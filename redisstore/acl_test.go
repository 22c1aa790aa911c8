package redisstore

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
	"example.com/pacer/internal/redistest"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

// documentedACL returns the rules of the ACL SETUSER command in the manual.
func documentedACL(t *testing.T) []string {
	page, err := os.ReadFile("../docs/redis.md")
	require.NoError(t, err)
	command := regexp.MustCompile(`(?m)^ACL SETUSER pacer (.*)$`).FindSubmatch(page)
	require.NotNil(t, command, "the manual gives no ACL")
	return strings.Fields(string(command[1]))
}

// connectUnder returns a client of a new Redis, for a user with the given rules.
func connectUnder(t *testing.T, rules []string) (user, admin *redis.Client) {
	store := redistest.Start(t, "user pacer "+strings.Join(rules, " "))
	user = redis.NewClient(&redis.Options{Addr: store.Addr, Username: "pacer", Password: "password"})
	t.Cleanup(func() { _ = user.Close() })
	return user, store.Client()
}

func TestDocumentedACLIsEnough(t *testing.T) {
	client, admin := connectUnder(t, documentedACL(t))

	api := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: perDay(3)}))
	noEvent := pacer.WithObserver(func(_ context.Context, e pacer.Event) { assert.NoError(t, e.Err) })
	for i := range 5 {
		_, err := fetch(t, pacer.NewTransport(api.Transport(), Fleet(client), noEvent), api.URL)
		assert.Equal(t, i >= 3, err != nil, "call %d: %v", i, err)
	}
	assert.Zero(t, api.Refused())

	store := New(client)
	for _, algorithm := range []server.Algorithm{server.TokenBucket, server.LeakyBucket, server.FixedWindow, server.SlidingLog, server.SlidingCounter} {
		charges := []server.Charge{{Rule: "rule", Algorithm: algorithm, Limit: server.Limit{Count: 3, Period: 100 * time.Millisecond}, Cost: 1}}
		for range 12 { // over more than a period, so that a log is trimmed
			require.NoError(t, store.Take(t.Context(), charges, make([]server.Verdict, 1)), algorithm)
			time.Sleep(20 * time.Millisecond)
		}
	}

	denied, err := admin.ACLLog(t.Context(), 10).Result()
	require.NoError(t, err)
	for _, entry := range denied {
		assert.NotEqual(t, "lua", entry.Context, "a script was denied %s", entry.Object)
	}
}

func TestDocumentedACLHasEveryCommandOfTheScripts(t *testing.T) {
	scripts, err := os.ReadDir("lua")
	require.NoError(t, err)
	for _, script := range scripts {
		source, err := os.ReadFile("lua/" + script.Name())
		require.NoError(t, err)
		for _, call := range regexp.MustCompile(`redis\.p?call\('(\w+)'`).FindAllSubmatch(source, -1) {
			assert.Contains(t, documentedACL(t), "+"+strings.ToLower(string(call[1])), script.Name())
		}
	}
}

func TestFleetReportsWhatAnACLDenies(t *testing.T) {
	for _, lacking := range []string{"+get", "+set", "+time", "+eval", "~pacer:*"} {
		t.Run(lacking, func(t *testing.T) {
			client, _ := connectUnder(t, slices.DeleteFunc(documentedACL(t), func(rule string) bool { return rule == lacking }))
			var down atomic.Bool
			api := pacertest.NewServer(t, pacertest.Limited(server.Rule{Limit: perDay(3)}))
			status, err := fetch(t, pacer.NewTransport(api.Transport(), Fleet(client), pacer.WithObserver(func(_ context.Context, e pacer.Event) {
				if e.Kind == pacer.EventFleetDown {
					down.Store(true)
					assert.Regexp(t, "permission|can't run|can't access", e.Err)
				}
			})), api.URL)
			require.NoError(t, err)
			assert.Equal(t, 200, status)
			assert.True(t, down.Load())
		})
	}
}
