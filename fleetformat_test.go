package pacer

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer/internal/request"
)

// The files are records of format 1, as a fleet stores them; the full one has
// every field. They must never be regenerated: every later release has to read
// them, and lose none of their fields.
func TestFleetRecordOfFormat1Opens(t *testing.T) {
	for _, name := range []string{"fleet-v1.record", "fleet-v1-full.record"} {
		t.Run(name, func(t *testing.T) { requireOpensWhole(t, "testdata/"+name) })
	}
}

func requireOpensWhole(t *testing.T, file string) {
	record, err := os.ReadFile(file)
	require.NoError(t, err)
	state, ok := decodeFleetState(record)
	require.True(t, ok)

	_, data, _ := bytes.Cut(record, []byte(" "))
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	require.NoError(t, strict.Decode(new(fleetState)))

	d := demand{target: request.NewTarget(http.MethodGet, "/items", 0)}
	assert.Equal(t, 2*time.Hour, state.Ledger.PausedUntil.Sub(state.At))
	route := state.Ledger.Routes.nearest(&d.target.Route)
	require.Equal(t, d.target.Route, route.Path, "paths hash as they did")
	a := state.Ledger.account(route.Links[0].Bucket)
	assert.InDelta(t, 98, a.Edge-a.Sent, 0)
	assert.InDelta(t, 1, a.inFlight(), 0)
}
