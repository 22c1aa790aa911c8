package pacer_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"example.com/pacer"
)

func TestCostNames(t *testing.T) {
	answer := reply(200,
		"Acme-RateLimit-Input-Tokens-Limit", "30000", "Acme-RateLimit-Input-Tokens-Remaining", "30000",
		"Acme-RateLimit-Output-Tokens-Limit", "8000", "Acme-RateLimit-Output-Tokens-Remaining", "8000")
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		rt := pacer.NewTransport(newWire(answer), pacer.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		costing := func(name string, n int64) result { return get(pacer.Cost(t.Context(), name, n), rt, apiURL) }
		for range 2 {
			requireOK(t, costing("tokens", 12400))
			requireOK(t, costing("input-tokens", 12400))
		}
		requireWaitError(t, costing("output-tokens", 12400), pacer.CauseTooLarge)
		requireWaitError(t, costing("input-tokens", 30001), pacer.CauseTooLarge)
		assert.NotContains(t, log.String(), "unknown_cost")

		for range 3 {
			requireOK(t, costing("tokns", 5))
		}
		assert.Equal(t, 1, strings.Count(log.String(), "tokns"))
	})
}
