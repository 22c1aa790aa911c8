package main

import (
	"io"
	"net"
	"sync"
)

// blockSize is twice io.Copy's buffer, which halves the system calls for a large body.
const blockSize = 64 << 10

// blocks are what bodies are copied through and kept in. Without the pool, a
// new buffer for each answer would be most of a small request's garbage.
var blocks = &blockPool{sync.Pool{New: func() any { return new([blockSize]byte) }}}

// largeBlockSize lets one system call take in all that a connection holds of a long upload.
const largeBlockSize = 512 << 10

var largeBlocks = sync.Pool{New: func() any { return new([largeBlockSize]byte) }}

// A blockPool is an [httputil.BufferPool].
type blockPool struct{ pool sync.Pool }

func (p *blockPool) Get() []byte { return p.pool.Get().(*[blockSize]byte)[:] }

// Put takes a large block too, and ignores one of any other size.
func (p *blockPool) Put(block []byte) {
	switch cap(block) {
	case blockSize:
		p.pool.Put((*[blockSize]byte)(block[:blockSize]))
	case largeBlockSize:
		largeBlocks.Put((*[largeBlockSize]byte)(block[:largeBlockSize]))
	}
}

// A pooledConn copies uploads through a block, where net/http would make a buffer for each.
type pooledConn struct{ net.Conn }

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	if limited, ok := body.(*io.LimitedReader); ok { // as net/http passes a body of known length
		if kept, ok := limited.R.(keptReader); ok && kept.unread() && limited.N == kept.Size() {
			limited.N = 0
			return kept.sendTo(c.Conn)
		}
	}
	block := blocks.Get()
	defer blocks.Put(block)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, block) // hides the connection's own ReadFrom
}

// CloseWrite passes on the client's end of an upgraded connection.
func (c pooledConn) CloseWrite() error { return closeWrite(c.Conn) }
