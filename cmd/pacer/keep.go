package main

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sort"
	"sync"
)

const (
	// requestOverhead is about what a request holds in stacks and buffers, on both its connections.
	requestOverhead = 64 << 10
	// fieldOverhead is about what a header field holds besides its text, with ReverseProxy's copy.
	fieldOverhead = 128
	// largestHead is more than headSize can be for maxHeaderBytes of the shortest fields.
	largestHead = 4 << 20
)

// keep gives r a GetBody, if its body has at most maxBody bytes, and otherwise
// a body that can be read once. It charges what it holds to s.
//
// Reading a body to its end is also what lets net/http notice a client that hangs up.
func (s *share) keep(r *http.Request, maxBody int64) error {
	if err := s.grow(r.Context(), headSize(r)); err != nil {
		return err
	}
	if r.ContentLength == 0 || r.ContentLength > maxBody {
		return nil
	}
	r.Header.Del("Expect") // reading answers it
	s.body = new(keptBody)
	if err := s.read(r, maxBody+1); err != nil {
		return err
	}

	start, _ := s.body.open()
	if s.body.size > maxBody {
		r.Body = io.NopCloser(io.MultiReader(start, r.Body))
		return nil
	}
	r.Body, r.GetBody = start, s.body.open
	if len(r.Trailer) == 0 { // only a chunked body can have one
		r.ContentLength, r.TransferEncoding = s.body.size, nil // its length is the first guess at a cost in tokens
	}
	return nil
}

// read keeps r's body, or at least its first limit bytes.
func (s *share) read(r *http.Request, limit int64) (err error) {
	if r.ContentLength > 0 {
		limit = r.ContentLength + 1 // so as to meet the end
	}
	b := s.body
	var block []byte
	for b.size < limit && err == nil {
		if len(block) == cap(block) {
			if block, err = s.newBlock(r, limit-b.size); err != nil {
				return err
			}
			b.blocks, b.starts = append(b.blocks, nil), append(b.starts, b.size)
		}
		var n int
		n, err = r.Body.Read(block[len(block):cap(block)])
		block, b.size = block[:len(block)+n], b.size+int64(n)
		b.blocks[len(b.blocks)-1] = block
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// newBlock returns an empty block for up to so many bytes. One from the pool is quicker, if it wastes under half.
// A large one is for a body that has promised to fill it, and has sent half as much already.
func (s *share) newBlock(r *http.Request, wanted int64) (block []byte, _ error) {
	switch {
	case r.ContentLength-s.body.size >= largeBlockSize && s.body.size >= largeBlockSize/2:
		block = largeBlocks.Get().(*[largeBlockSize]byte)[:0]
	case wanted > blockSize/2:
		block = blocks.Get()[:0]
	default:
		block = make([]byte, 0, wanted)
	}
	return block, s.grow(r.Context(), int64(cap(block)))
}

// A keptBody is held in blocks, so that it is charged as it arrives and never moved.
type keptBody struct {
	mu     sync.RWMutex // net/http may still be reading when the request has ended
	blocks [][]byte
	starts []int64 // where each begins in the body
	size   int64
}

func (b *keptBody) open() (io.ReadCloser, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if len(b.blocks) == 1 && cap(b.blocks[0]) < blockSize {
		return io.NopCloser(bytes.NewReader(b.blocks[0])), nil // net/http sends this type in one write with the head
	}
	return keptReader{io.NewSectionReader(b, 0, b.size), b}, nil
}

// A keptReader can seek, so that pacer finds a model at the end of a long body.
type keptReader struct {
	*io.SectionReader
	body *keptBody
}

func (keptReader) Close() error { return nil }

// sendTo writes an unread body straight from its blocks, to a TCP connection with few system calls.
func (r keptReader) sendTo(conn net.Conn) (int64, error) {
	b := r.body
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.blocks == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	rest := net.Buffers(slices.Clone(b.blocks))
	n, err := rest.WriteTo(conn)
	_, _ = r.Seek(n, io.SeekStart) // it fails only before the start
	return n, err
}

// unread reports whether all of the body is still to come.
func (r keptReader) unread() bool {
	at, _ := r.Seek(0, io.SeekCurrent) // as above
	return at == 0
}

func (b *keptBody) ReadAt(p []byte, at int64) (n int, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if b.blocks == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	for n < len(p) && at < b.size {
		i := sort.Search(len(b.starts), func(i int) bool { return b.starts[i] > at }) - 1
		copied := copy(p[n:], b.blocks[i][at-b.starts[i]:])
		n, at = n+copied, at+int64(copied)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// free passes the blocks on to other requests. While they are being sent, it leaves them to the collector instead.
func (b *keptBody) free() {
	if !b.mu.TryLock() {
		return
	}
	defer b.mu.Unlock()
	for _, block := range b.blocks {
		blocks.Put(block)
	}
	b.blocks = nil
}

// headSize is about what r holds apart from its body.
func headSize(r *http.Request) int64 {
	size := requestOverhead + 2*len(r.RequestURI) // as it came, and decoded
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + fieldOverhead
		}
	}
	return int64(size)
}
