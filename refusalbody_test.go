package pacer_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

func gzipped(t *testing.T, text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return b.String()
}

func replyInGzip(status int, body string) httpmock.Responder {
	return httpmock.NewStringResponder(status, body).HeaderSet(http.Header{"Content-Encoding": {"gzip"}})
}

func TestCompressedRefusalIsRead(t *testing.T) {
	outOfCredit := gzipped(t, `{"code":"insufficient_quota"}`+strings.Repeat(" ", 1000))
	for name, c := range map[string]struct {
		status  int
		body    string
		retried bool
	}{
		"a 403 that is a rate limit": {403, gzipped(t, strings.Repeat("secondary rate limit ", 50)), true},
		"another 403":                {403, gzipped(t, "no permission"), false},
		"out of credit":              {429, outOfCredit, false},
		"cut short":                  {429, outOfCredit[:len(outOfCredit)-6], false},
		"not gzip after all":         {429, "insufficient_quota", false},
		"empty":                      {429, "", true},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := get(t.Context(), pacer.NewTransport(newWire(replyInGzip(c.status, c.body), replyOK)), apiURL, "Accept-Encoding", "gzip")
			if c.retried {
				requireOK(t, r)
			} else {
				assert.Equal(t, result{status: c.status, body: c.body}, r, "the caller gets the bytes that came")
			}
		})
	}
}

func TestOnlyTheStartOfACompressedBodyIsRead(t *testing.T) {
	for padding, final := range map[int]bool{60 << 10: true, 64 << 10: false} {
		body := gzipped(t, strings.Repeat(" ", padding)+"insufficient_quota")
		assert.Equal(t, final, pacer.Parse(429, http.Header{"Content-Encoding": {"GZIP"}}, []byte(body), time.Now()).Final)
	}
}

func TestPhrasesAreWholeWords(t *testing.T) {
	for body, refused := range map[string]bool{
		"Rate-limited": true, "API_RATE_LIMIT": true, "apiratelimitexceeded": true, "userRate Limit": true,
		`"Slow down.\nrate limit hit"`: true, "Too Many Requests": true, "RequestThrottled": true,
		"Acme Corporate Limited": false, "SEPARATE LIMITS APPLY": false, `{"request":{"limit":20}}`: false,
	} {
		assert.Equal(t, refused, pacer.Parse(403, nil, []byte(body), time.Now()).Refused, body)
	}
	for body, final := range map[string]bool{
		"reached its monthly spending limit": true, "Insufficient Balance": true, "we suspend limit breakers": false,
	} {
		assert.Equal(t, final, pacer.Parse(429, nil, []byte(body), time.Now()).Final, body)
	}
}
