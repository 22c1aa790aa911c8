package conduct

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// prompt asks a model about one field's text.
func prompt(ctx context.Context, field, text string) *http.Request {
	payload := fmt.Sprintf(`{"model":"large",%q:%q}`, field, text)
	return request(ctx, "POST", "https://api.test/v1/completions", payload, "Content-Type", "application/json")
}

// headers publishes the tank under names such as "X-RateLimit-%s-Tokens".
func (b *tank) headers(format string) []string {
	return []string{
		fmt.Sprintf(format, "Limit"), fmt.Sprint(int(b.size)),
		fmt.Sprintf(format, "Remaining"), fmt.Sprint(int(b.left())),
		fmt.Sprintf(format, "Reset"), b.until(b.size).Round(time.Millisecond).String(),
	}
}

// A model has a quota of input tokens and one of output tokens, each a minute's worth.
type model struct {
	input, output float64
	names         string // of its headers, where the first verb is Input or Output
	price         func(*http.Request) (input, output float64)
}

const (
	suffixedNames = "X-RateLimit-%%s-%s-Tokens"
	prefixedNames = "Acme-RateLimit-%s-Tokens-%%s"
)

func (m model) serve() step {
	in, out := tank{size: m.input, perSecond: m.input / 60}, tank{size: m.output, perSecond: m.output / 60}
	return oneAtATime(func(req *http.Request) (*http.Response, error) {
		input, output := m.price(req)
		wait := max(in.until(input), out.until(output))
		if wait == 0 {
			in.take(input)
			out.take(output)
		}
		header := slices.Concat(in.headers(fmt.Sprintf(m.names, "Input")), out.headers(fmt.Sprintf(m.names, "Output")))
		if wait > 0 {
			return reply(429, "slow down", append(header, "Retry-After", wholeSeconds(wait))...)(req)
		}
		return reply(200, "ok", header...)(req)
	})
}

func flatPrice(input, output float64) func(*http.Request) (float64, float64) {
	return func(*http.Request) (float64, float64) { return input, output }
}

// A stated cost that exceeds a quota fails unsent, which shows which quotas its name reaches.
func TestCostReachesTheQuotaThatItNames(t *testing.T) {
	for _, c := range []struct {
		input, output float64
		name          string
		cost          int64
		tooLarge      bool
	}{
		{40_000, 8_000, "tokens", 12_400, false},
		{40_000, 8_000, "tokens", 41_000, true},
		{40_000, 8_000, "input-tokens", 12_400, false},
		{40_000, 8_000, "input-tokens", 41_000, true},
		{40_000, 8_000, "output-tokens", 9_000, true},
		{8_000, 40_000, "output-tokens", 12_400, false},
	} {
		for style, names := range map[string]string{"suffixed": suffixedNames, "prefixed": prefixedNames} {
			run(t, fmt.Sprint(c.cost, " ", c.name, ", ", style), func(t *testing.T) {
				rt := pacer.NewTransport(model{c.input, c.output, names, flatPrice(10, 10)}.serve())
				do(t, rt, prompt(t.Context(), "prompt", "hello")).wantOK(t)

				got := do(t, rt, prompt(pacer.Cost(t.Context(), c.name, c.cost), "prompt", "hello"))

				wantAtOnce(t, "the call", got.took)
				if !c.tooLarge {
					got.wantOK(t)
					return
				}
				var wait *pacer.WaitError
				require.ErrorAs(t, got.err, &wait)
				assert.Equal(t, pacer.CauseTooLarge, wait.Cause)
			})
		}
	}
}

func TestCostThatNamesNoQuotaIsLogged(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var log strings.Builder
		rt := pacer.NewTransport(model{40_000, 8_000, prefixedNames, flatPrice(10, 10)}.serve(),
			pacer.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		spend := func(name string) {
			for range 50 {
				do(t, rt, prompt(pacer.Cost(t.Context(), name, 10), "prompt", "hello")).wantOK(t)
			}
		}

		spend("input-tokens")
		assert.Empty(t, log.String())

		spend("tokns")
		assert.Contains(t, log.String(), "tokns")
		assert.Less(t, strings.Count(log.String(), "\n"), 5, "lines for one mistake")
	})
}
