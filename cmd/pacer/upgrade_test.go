//go:build unix

package main

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/redistest"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

// firstRelease is the commit of the release that wrote a fleet's records in version 1.
const firstRelease = "400430d"

var keepRecords = flag.String("keep-records", "", "a folder for the records that the first release writes")

// buildFirstRelease builds its command from the repository's history.
func buildFirstRelease(t *testing.T) string {
	source, err := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", firstRelease).Output()
	if err != nil {
		t.Skipf("git has no commit %s here; internal/fleet tests the records that it wrote: %v", firstRelease, err)
	}
	dir := t.TempDir()
	unpack := exec.CommandContext(t.Context(), "tar", "-xf", "-")
	unpack.Stdin = bytes.NewReader(source)
	for _, cmd := range []*exec.Cmd{unpack, exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", "released", "./cmd/pacer")} {
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	return filepath.Join(dir, "released")
}

func TestFleetGoesOnFromWhatTheFirstReleaseWrote(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds another release")
	}
	released, hourly := buildFirstRelease(t), server.Rule{Algorithm: server.SlidingLog, Limit: server.Limit{Count: 5, Period: time.Hour}}
	ample := server.Rule{Limit: server.PerMinute(100)}
	succeed := func(http.ResponseWriter, *http.Request) {}
	pause := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	}
	for name, c := range map[string]struct {
		api           pacertest.API
		handler       http.HandlerFunc
		args          []string
		before, after int // requests that reach the API through each
	}{
		"quota":  {api: pacertest.Limited(hourly), handler: succeed, before: 3, after: 2},
		"stated": {api: pacertest.Silent(ample), handler: succeed, args: []string{"--limit", "5/1h"}, before: 3, after: 2},
		"pause":  {api: pacertest.Limited(ample), handler: pause, before: 1},
	} {
		t.Run(name, func(t *testing.T) {
			api, addr := pacertest.NewServer(t, c.api, pacertest.WithHandler(c.handler)), redistest.Addr(t)
			args := append([]string{"proxy", "--upstream", api.URL, "--redis", "redis://" + addr, "--max-wait", "500ms"}, c.args...)

			old := launchProgram(t, released, append(args, "--listen", "127.0.0.1:0")...)
			url := old.await(`listening on (\S+)\n`)[1]
			for range c.before {
				get(t, url+"/items", "X-Api-Key", "alice")
			}
			require.Len(t, api.Requests(), c.before)
			keepRecord(t, addr, name)

			url = start(t, args...).url
			for range c.after {
				assert.Equal(t, 200, get(t, url+"/items", "X-Api-Key", "alice").StatusCode)
			}
			assert.Equal(t, 429, get(t, url+"/items", "X-Api-Key", "alice").StatusCode)
			assert.Len(t, api.Requests(), c.before+c.after)
			assert.Zero(t, api.Refused())
		})
	}
}

// keepRecord saves the only record in Redis, without the version that Redis keeps before it.
func keepRecord(t *testing.T, addr, name string) {
	if *keepRecords == "" {
		return
	}
	client := redis.NewClient(&redis.Options{Addr: addr})
	defer func() { _ = client.Close() }()
	keys := client.Keys(t.Context(), "pacer:fleet:*").Val()
	require.Len(t, keys, 1)
	record := client.Get(t.Context(), keys[0]).Val()[16:]
	require.NoError(t, os.WriteFile(filepath.Join(*keepRecords, "released-"+name+".record"), []byte(record), 0o600))
}
