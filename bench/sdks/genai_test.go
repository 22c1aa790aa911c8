package sdks

import (
	"context"
	"fmt"
	"io"
	"net/http"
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
