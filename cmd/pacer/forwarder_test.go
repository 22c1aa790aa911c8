package main

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUploadThatHasEndedDoesNotBreakWhenItIsClosed(t *testing.T) {
	u := upload{ReadCloser: io.NopCloser(strings.NewReader("text"))}
	_, err := io.ReadAll(&u)
	require.NoError(t, err)
	u.ReadCloser = io.NopCloser(iotest.ErrReader(http.ErrBodyReadAfterClose))
	_, err = u.Read(make([]byte, 1))
	assert.Equal(t, io.EOF, err)
}

func TestAnAnswerOfKnownLengthStreamsToo(t *testing.T) {
	p := startProxy(t, startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	resp, err := (&http.Client{Timeout: patience}).Get(p.url)
	require.NoError(t, err)
	defer resp.Body.Close()
	line, err := bufio.NewReader(resp.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "first\n", line)
}

func TestAKeptBodyCannotBeReadOnceItsBlocksAreOthers(t *testing.T) {
	text := strings.Repeat("0123456789", blockSize/4)
	r, err := http.NewRequest("POST", "/", strings.NewReader(text))
	require.NoError(t, err)
	s := share{budget: &budget{size: largestHead}}
	require.NoError(t, s.keep(r, largestHead))
	require.NoError(t, iotest.TestReader(r.Body, []byte(text)))

	late, err := r.GetBody()
	require.NoError(t, err)
	s.release()
	_, err = late.Read(make([]byte, 1))
	assert.ErrorIs(t, err, http.ErrBodyReadAfterClose)
}
