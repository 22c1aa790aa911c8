package main

import (
	"bufio"
	"io"
	"net"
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
	text := strings.Repeat("0123456789", largeBlockSize/4)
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

func TestAnAnswerOfUnknownLengthIsNotHeldBack(t *testing.T) {
	headSeen := make(chan struct{})
	p := startProxy(t, startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		select {
		case <-headSeen:
		case <-r.Context().Done():
		}
		_, _ = io.WriteString(w, "first\n")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}))
	resp, err := (&http.Client{Timeout: patience}).Get(p.url)
	require.NoError(t, err)
	defer resp.Body.Close()
	close(headSeen)
	text, err := io.ReadAll(resp.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, "first\n", string(text))
}

func TestBlocksThatAreBeingSentAreNotPassedOn(t *testing.T) {
	text := strings.Repeat("0123456789", blockSize/4)
	r, err := http.NewRequest("POST", "/", strings.NewReader(text))
	require.NoError(t, err)
	s := share{budget: &budget{size: largestHead}}
	require.NoError(t, s.keep(r, largestHead))
	ours, theirs := net.Pipe()
	go func() {
		defer func() { assert.NoError(t, ours.Close()) }()
		_, err := pooledConn{ours}.ReadFrom(io.LimitReader(r.Body, r.ContentLength))
		assert.NoError(t, err)
	}()

	_, err = theirs.Read(make([]byte, 1))
	require.NoError(t, err)
	s.release()
	for range 8 {
		clear(blocks.Get())
	}
	rest, err := io.ReadAll(theirs)
	require.NoError(t, err)
	assert.True(t, text[1:] == string(rest), "the body has changed")
}
