package main

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// lingerTimeout is how long a client may go on with an upload that has been
// answered. It is nginx's default.
const lingerTimeout = 30 * time.Second

type watchedListener struct{ net.Listener }

func (l watchedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &watchedConn{Conn: conn}
	c.reading.apply, c.writing.apply = conn.SetReadDeadline, conn.SetWriteDeadline
	c.checkDeadlines()
	return c, nil
}

// connKey finds a request's *watchedConn in its context.
type connKey struct{}

// A watchedConn is a client's connection. Each write must end within stallTimeout.
type watchedConn struct {
	net.Conn
	uploading atomic.Bool // the latest request's body was not read to its end

	reading, writing lazyDeadline
	closed           atomic.Bool
	nextCheck        atomic.Pointer[time.Timer]
}

func (c *watchedConn) SetReadDeadline(t time.Time) error  { return c.reading.set(t) }
func (c *watchedConn) SetWriteDeadline(t time.Time) error { return c.writing.set(t) }
func (c *watchedConn) SetDeadline(t time.Time) error {
	return errors.Join(c.reading.set(t), c.writing.set(t))
}

func (c *watchedConn) checkDeadlines() {
	if !c.closed.Load() {
		c.reading.check()
		c.writing.check()
		c.nextCheck.Store(time.AfterFunc(deadlineCheck, c.checkDeadlines))
	}
}

func (c *watchedConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// CloseWrite passes on one side's end of an upgraded connection, or of an answer.
func (c *watchedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if tcp, ok := conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

// Close first discards the rest of an upload. Closing on it would reset the
// connection, and a client that reads only after it has sent all, as Python's
// do, would report a broken pipe instead of the refusal.
func (c *watchedConn) Close() error {
	if !c.uploading.Swap(false) || c.CloseWrite() != nil {
		return c.closeNow()
	}
	go func() {
		_ = c.SetReadDeadline(time.Now().Add(lingerTimeout)) // on a closed connection the read fails too
		_, _ = io.Copy(io.Discard, c.Conn)
		_ = c.closeNow()
	}()
	return nil
}

func (c *watchedConn) closeNow() error {
	c.closed.Store(true)
	c.nextCheck.Load().Stop()
	return c.Conn.Close()
}
