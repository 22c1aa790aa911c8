package sdks

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"example.com/pacer"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

func newGemini(ctx context.Context, key string) (*genai.Client, error) {
	return genai.NewClient(ctx, &genai.ClientConfig{
		APIKey:     key,
		Backend:    genai.BackendGeminiAPI,
		HTTPClient: &http.Client{Transport: pacer.NewTransport(nil)},
	})
}

// geminiAt returns a way to ask a model through the manual's client, pointed at srv.
func geminiAt(t *testing.T, srv *pacertest.Server) func(ctx context.Context, model string) error {
	t.Setenv("GOOGLE_GEMINI_BASE_URL", srv.URL)
	client, err := newGemini(t.Context(), "test")
	require.NoError(t, err)
	return func(ctx context.Context, model string) error {
		_, err := client.Models.GenerateContent(ctx, model, genai.Text("hello"), nil)
		return err
	}
}

// exhausted refuses as Gemini does: with no header, and a wait that is rounded down.
func exhausted(w http.ResponseWriter, quotaID string, wait time.Duration) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusTooManyRequests)
	_, _ = fmt.Fprintf(w, `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"Please check your plan and billing details.","details":[`+
		`{"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":%q}]},`+
		`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%ds"}]}}`, quotaID, int(wait.Seconds()))
}

// geminiModels gives each model, which is named in the path, its requests for each minute of the clock.
type geminiModels struct {
	perMinute map[string]int

	mu      sync.Mutex
	used    map[string]int // by model and minute
	refused int
}

func (g *geminiModels) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	model, _, _ := strings.Cut(path.Base(r.URL.Path), ":")
	end := time.Now().Truncate(time.Minute).Add(time.Minute)
	if !g.take(model, end) {
		exhausted(w, "GenerateRequestsPerMinutePerProjectPerModel", time.Until(end))
		return
	}
	time.Sleep(time.Second)
	_, _ = io.WriteString(w, `{"candidates":[{"content":{"parts":[{"text":"Hello!"}]}}]}`)
}

func (g *geminiModels) take(model string, end time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	counter := model + end.String()
	if g.used[counter] == g.perMinute[model] {
		g.refused++
		return false
	}
	g.used[counter]++
	return true
}

func TestGeminiBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		models := &geminiModels{perMinute: map[string]int{"pro": 32, "flash": 96}, used: map[string]int{}}
		srv := serve(t, pacertest.Silent(server.Rule{Limit: roomy}), pacertest.WithHandler(models), pacertest.WithLatency(100*time.Millisecond))
		ask, start := geminiAt(t, srv), time.Now()

		var jobs sync.WaitGroup
		for model, limit := range models.perMinute {
			jobs.Go(func() { inParallel(t, 8, limit, func() error { return ask(t.Context(), model) }) })
		}
		jobs.Wait()

		wantPaced(t, 8*(32+96), models.refused, time.Since(start), 7*time.Minute+13*time.Second)
	})
}

func TestGeminiDailyQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := serve(t, pacertest.Silent(server.Rule{Limit: roomy}), pacertest.WithHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			exhausted(w, "GenerateRequestsPerDayPerProjectPerModel", 38*time.Second)
		})))
		start := time.Now()

		var refusal genai.APIError
		require.ErrorAs(t, geminiAt(t, srv)(t.Context(), "pro"), &refusal)
		assert.Equal(t, "RESOURCE_EXHAUSTED", refusal.Status)
		assert.Zero(t, time.Since(start))
	})
}

func TestGemini(t *testing.T) {
	scenario(t, "a refused prompt is sent again", func(t *testing.T) {
		handler := answering(429, 200)
		ask := geminiAt(t, serve(t, hourly(1000), pacertest.WithHandler(handler)))

		assert.NoError(t, ask(t.Context(), "flash"))
		handler.assertSentTwice(t, "hello")
	})

	scenario(t, "it adds no retries of its own", func(t *testing.T) {
		srv := serve(t, hourly(1000), pacertest.WithHandler(answering(429)))

		assert.Error(t, geminiAt(t, srv)(t.Context(), "flash"))
		assert.Equal(t, 10, srv.Admitted())
	})

	scenario(t, "a call that may not wait gets a WaitError", func(t *testing.T) {
		ask := geminiAt(t, serve(t, hourly(1)))
		require.NoError(t, ask(t.Context(), "flash"))

		assert.ErrorAs(t, ask(pacer.NoWait(t.Context()), "flash"), new(*pacer.WaitError))
	})
}
