package pacer_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// replyAndStall sends the start of a body, and never the rest.
func replyAndStall(status int, text string) httpmock.Responder {
	return func(*http.Request) (*http.Response, error) {
		r, w := io.Pipe()
		go func() { _, _ = io.WriteString(w, text) }()
		return &http.Response{StatusCode: status, Body: r}, nil
	}
}

func TestBodyThatStalls(t *testing.T) {
	inBubble(t, "its start reaches the caller", func(t *testing.T) {
		resp, err := pacer.NewTransport(newWire(replyAndStall(403, "no"))).RoundTrip(newRequest(t.Context(), "GET", apiURL, ""))
		require.NoError(t, err)
		defer resp.Body.Close()
		start, err := io.ReadAll(io.LimitReader(resp.Body, 2))
		require.NoError(t, err)
		assert.Equal(t, "no", string(start))
	})
	inBubble(t, "its start is parsed", func(t *testing.T) {
		r := get(t.Context(), pacer.NewTransport(newWire(replyAndStall(403, "secondary rate limit"), replyOK)), apiURL)
		requireOK(t, r)
		requireBetween(t, r.took, time.Minute, 70*time.Second)
	})
}

func TestPeekedBodyIsWhole(t *testing.T) {
	for _, size := range []int{0, 5, 64<<10 - 1, 64 << 10, 200 << 10} {
		for _, end := range []error{nil, io.ErrUnexpectedEOF} {
			text := strings.Repeat("0123456", size)[:size]
			body := iotest.DataErrReader(strings.NewReader(text))
			if end != nil {
				body = io.MultiReader(body, iotest.ErrReader(end))
			}
			r := get(t.Context(), pacer.NewTransport(responderTransport(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: 403, Body: io.NopCloser(body)}, nil
			})), apiURL)
			assert.Equal(t, end, r.err, size)
			assert.True(t, r.body == text, size)
		}
	}
}
