package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

// errorPage turns an upstream's timeout into a 503 with Retry-After.
const errorPage = `
location / {
	proxy_pass %s;
	proxy_read_timeout 200ms;
	error_page 502 504 = @busy;
}
location @busy {
	add_header Retry-After 1 always;
	return 503;
}
`

func TestWriteBehindAnErrorPageRunsOnce(t *testing.T) {
	skipUnlessAsked(t)
	for method, want := range map[string]int64{http.MethodPost: 1, http.MethodPut: 3} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			var runs atomic.Int64
			upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				runs.Add(1)
				time.Sleep(time.Second)
			}))
			defer upstream.Close()
			url := startNginx(t, "", fmt.Sprintf(errorPage, upstream.URL))

			req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader("charge the card"))
			require.NoError(t, err)
			resp, err := pacer.NewTransport(nil, pacer.WithMaxAttempts(3)).RoundTrip(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.Equal(t, 503, resp.StatusCode)
			assert.Equal(t, "1", resp.Header.Get("Retry-After"))
			assert.Equal(t, want, runs.Load())
		})
	}
}
