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

// A blockPool is an [httputil.BufferPool].
type blockPool struct{ pool sync.Pool }

func (p *blockPool) Get() []byte { return p.pool.Get().(*[blockSize]byte)[:] }

// Put ignores a block of another size.
func (p *blockPool) Put(block []byte) {
	if cap(block) == blockSize {
		p.pool.Put((*[blockSize]byte)(block[:blockSize]))
	}
}

// A pooledConn copies uploads through a block, where net/http would make a buffer for each.
type pooledConn struct{ net.Conn }

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	block := blocks.Get()
	defer blocks.Put(block)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, block) // hides the connection's own ReadFrom
}

// CloseWrite passes on the client's end of an upgraded connection.
func (c pooledConn) CloseWrite() error { return closeWrite(c.Conn) }
