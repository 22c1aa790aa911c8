package sdks

import (
	"context"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genai"

	"example.com/pacer"
	"example.com/pacer/pacertest"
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

func TestGemini(t *testing.T) {
	scenario(t, "a refused prompt is sent again", func(t *testing.T) {
		handler := answering(429, 200)
		ask := geminiAt(t, serve(t, hourly(1000), pacertest.WithHandler(handler)))

		assert.NoError(t, ask(t.Context(), "flash"))
		handler.assertSentTwice(t, "hello")
	})
}
