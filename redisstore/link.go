package redisstore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"example.com/pacer/internal/health"
)

const (
	// maxPipelines lets one batch be written while another is being run. More
	// only make the batches smaller.
	maxPipelines = 2
	// maxBatch is enough to spread a round trip's cost, and keeps a pipeline
	// well within the client's read timeout even on a slow Redis.
	maxBatch = 64
)

// A link runs scripts on Redis. It pipelines concurrent calls, sends none of
// them twice, and fails at once for as long as Redis is down.
type link struct {
	client redis.UniversalClient
	// sharded says that the keys of one command must share a slot. A single
	// endpoint may want that too, which shows when it first answers CROSSSLOT.
	sharded atomic.Bool
	options
	health  health.Status
	session atomic.Pointer[session]
}

// A session lasts from one outage to the next. A pipeline that hangs cannot be
// interrupted, so it is left behind with its session.
type session struct {
	ended context.Context // its cause is the outage
	end   context.CancelCauseFunc

	mu        sync.Mutex
	queue     []*call
	pipelines int
}

type call struct {
	ctx    context.Context
	script *script
	keys   []string // the first picks the node
	args   []any

	reply *redis.Cmd
	done  chan struct{}
}

func newLink(client redis.UniversalClient, opts []Option) *link {
	if client == nil {
		panic("redisstore: the client is nil")
	}
	_, single := client.(*redis.Client)
	l := &link{client: client, options: newOptions(opts)}
	l.sharded.Store(!single)
	l.startSession()
	return l
}

func (l *link) startSession() {
	s := &session{}
	s.ended, s.end = context.WithCancelCause(context.Background())
	l.session.Store(s)
}

// run runs a script at most once. There must be a key, and on a Cluster all keys
// must share a slot. After an error, the script may or may not have run.
func (l *link) run(ctx context.Context, script *script, keys []string, args ...any) (*redis.Cmd, error) {
	if err := l.health.Err(); err != nil {
		return nil, err
	}
	s := l.session.Load()
	c := &call{ctx: ctx, script: script, keys: keys, args: args, done: make(chan struct{})}
	s.mu.Lock()
	s.queue = append(s.queue, c)
	if s.pipelines < maxPipelines {
		s.pipelines++
		go l.drain(s)
	}
	s.mu.Unlock()

	select {
	case <-c.done:
		return c.reply, c.reply.Err()
	case <-s.ended.Done():
		return nil, context.Cause(s.ended)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// drain sends batches until no call waits.
func (l *link) drain(s *session) {
	for batch := s.nextBatch(); len(batch) > 0; batch = s.nextBatch() {
		stop := l.watch(s, batch)
		err := l.send(s.ended, l.commands(batch))
		stop()
		if err != nil {
			l.fail(s, batch, err) // which answers its calls
			continue
		}
		for _, c := range batch {
			close(c.done)
		}
	}
}

// nextBatch leaves out calls that nobody waits for any more. If it returns
// none, the caller's pipeline has been counted as finished.
func (s *session) nextBatch() []*call {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := make([]*call, 0, min(len(s.queue), maxBatch))
	for len(s.queue) > 0 && len(batch) < maxBatch && s.ended.Err() == nil {
		if c := s.queue[0]; c.ctx.Err() == nil {
			batch = append(batch, c)
		}
		s.queue[0], s.queue = nil, s.queue[1:]
	}
	if len(batch) == 0 {
		s.pipelines--
	}
	return batch
}

// fail ends a session, and starts the next when the batch's nodes are back.
func (l *link) fail(s *session, batch []*call, cause error) {
	err := fmt.Errorf("redisstore: Redis is unavailable: %w", cause)
	if s.ended.Err() == nil && l.health.Record(err, 0) {
		go func() {
			l.awaitRecovery(batch)
			l.startSession()
			l.health.Record(nil, 0)
		}()
	}
	s.end(err)
}
