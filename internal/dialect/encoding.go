package dialect

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
)

// A Decoder undoes one content encoding.
type Decoder func(io.Reader) (io.ReadCloser, error)

var decoders = map[string]Decoder{"gzip": gunzip, "x-gzip": gunzip, "deflate": zlib.NewReader}

func gunzip(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }

// RegisterEncoding adds an encoding that the standard library lacks, by its
// name in lower case. Call it only from an init function.
func RegisterEncoding(name string, decoder Decoder) { decoders[name] = decoder }

// Encoding returns the name of a body's encoding, in lower case.
func Encoding(header http.Header) string { return strings.ToLower(header.Get("Content-Encoding")) }

// bodyText returns the first limit bytes of a body's text. net/http leaves a
// body compressed if the caller set Accept-Encoding. One that cannot be decoded
// is taken as it is.
func bodyText(encoding string, body []byte, limit int) []byte {
	body = body[:min(len(body), limit)]
	decode := decoders[encoding]
	if decode == nil || len(body) == 0 {
		return body
	}
	r, err := decode(bytes.NewReader(body))
	if err != nil {
		return body
	}
	defer r.Close()
	text, _ := io.ReadAll(io.LimitReader(r, int64(limit))) // body may be cut short
	return text
}
