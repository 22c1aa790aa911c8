package main

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pacer"
)

func compress(t *testing.T, encoding, text string) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&packed)
	case "deflate":
		w = zlib.NewWriter(&packed)
	case "br":
		w = brotli.NewWriter(&packed)
	case "zstd":
		w, err = zstd.NewWriter(&packed)
	}
	require.NoError(t, err)
	_, err = io.WriteString(w, text)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func TestCompressedRefusalsAreUnderstood(t *testing.T) {
	for _, encoding := range []string{"gzip", "deflate", "br", "zstd"} {
		t.Run(encoding, func(t *testing.T) {
			header, padding := http.Header{"Content-Encoding": {strings.ToUpper(encoding)}}, strings.Repeat("etc ", 1<<18)
			limited := compress(t, encoding, "a secondary rate limit"+padding)
			assert.True(t, pacer.Parse(403, header, limited, time.Now()).Refused)
			assert.False(t, pacer.Parse(403, header, compress(t, encoding, "no access"), time.Now()).Refused)
			assert.True(t, pacer.Parse(429, header, compress(t, encoding, "insufficient_quota"+padding), time.Now()).Final)

			for _, broken := range [][]byte{limited[:3], limited[:len(limited)/2], []byte("not compressed")} {
				assert.True(t, pacer.Parse(429, header, broken, time.Now()).Refused)
			}
		})
	}
}

func TestProxyPassesACompressedRefusalAsItCame(t *testing.T) {
	packed := compress(t, "br", strings.Repeat(`{"code":"insufficient_quota"}`, 20))
	p := startProxy(t, startUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "br")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = w.Write(packed)
	}))
	assert.Equal(t, string(packed), get(t, p.url, "Accept-Encoding", "br").body)
	assert.NotContains(t, get(t, p.metricsURL()).body, "pacer_client_retries")
}
