package main

import (
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"example.com/pacer/internal/dialect"
)

// maxZstdWindow is the most that HTTP allows (RFC 9659).
const maxZstdWindow = 8 << 20

// The proxy's clients choose the encoding of the answers, and often only its text
// tells what a refusal means. The library alone knows just gzip and deflate.
func init() {
	dialect.RegisterEncoding("br", func(r io.Reader) (io.ReadCloser, error) {
		return io.NopCloser(brotli.NewReader(r)), nil
	})
	dialect.RegisterEncoding("zstd", func(r io.Reader) (io.ReadCloser, error) {
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	})
}
