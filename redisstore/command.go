package redisstore

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

type script struct {
	source, hash string
	// A bulk script serves many calls in one run, which halves what each costs
	// Redis. It gets the keys of all, and for each its number of keys and then
	// its arguments. It returns for each a list, or the text of an error.
	bulk bool
}

func newScript(source string) *script {
	sum := sha1.Sum([]byte(source))
	return &script{source: source, hash: hex.EncodeToString(sum[:])}
}

func newBulkScript(source string) *script {
	s := newScript(source)
	s.bulk = true
	return s
}

// A command is one run of a script.
type command struct {
	script     *script
	calls      []*call // more than one only for a bulk script
	withSource bool
}

// commands joins neighbouring calls of a bulk script, unless slots forbid it.
func (l *link) commands(batch []*call) (commands []command) {
	for len(batch) > 0 {
		n, script := 1, batch[0].script
		for script.bulk && !l.sharded.Load() && n < len(batch) && batch[n].script == script {
			n++
		}
		commands, batch = append(commands, command{script: script, calls: batch[:n]}), batch[n:]
	}
	return commands
}

// send gives every call its reply. It returns an error only if Redis could not
// be reached: one that Redis replies with costs no time, and is the calls' own.
func (l *link) send(ctx context.Context, commands []command) error {
	pipe, sent := l.client.Pipeline(), make([]*redis.Cmd, len(commands))
	for i, c := range commands {
		sent[i] = redis.NewCmd(ctx, c.args()...)
		sent[i].SetFirstKeyPos(3)
		_ = pipe.Process(ctx, unrepeatable{sent[i]}) // only queues it
	}
	_, _ = pipe.Exec(ctx) // each has its own error

	var again []command // those that Redis has not run
	for i, c := range commands {
		switch err := sent[i].Err(); {
		case err != nil && !isReply(err):
			return err
		case err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") && !c.withSource:
			// A node that is new, or has restarted, has not run it.
			c.withSource = true
			again = append(again, c)
		case isCrossSlot(err):
			l.sharded.Store(true)
			if len(c.calls) == 1 {
				c.answer(sent[i]) // only its caller knows how to split it
			} else {
				again = append(again, l.commands(c.calls)...)
			}
		default:
			c.answer(sent[i])
		}
	}
	if len(again) > 0 {
		return l.send(ctx, again)
	}
	return nil
}

func (c command) args() []any {
	var keys, values int
	for _, call := range c.calls {
		keys, values = keys+len(call.keys), values+1+len(call.args)
	}
	args := append(make([]any, 0, 3+keys+values), "evalsha", c.script.hash, keys)
	if c.withSource {
		args[0], args[1] = "eval", c.script.source
	}
	for _, call := range c.calls {
		for _, key := range call.keys {
			args = append(args, key)
		}
	}
	for _, call := range c.calls {
		if c.script.bulk {
			args = append(args, len(call.keys))
		}
		args = append(args, call.args...)
	}
	return args
}

func (c command) answer(reply *redis.Cmd) {
	parts, _ := reply.Val().([]any)
	for i, call := range c.calls {
		if !c.script.bulk || reply.Err() != nil {
			call.reply = reply
		} else if len(parts) != len(c.calls) {
			call.reply = redis.NewCmdResult(nil, fmt.Errorf("redisstore: %d replies to %d calls", len(parts), len(c.calls)))
		} else if failure, failed := parts[i].(string); failed {
			call.reply = redis.NewCmdResult(nil, errors.New("redisstore: "+failure))
		} else {
			call.reply = redis.NewCmdResult(parts[i], nil)
		}
	}
}

// unrepeatable keeps go-redis from resending a command after a network error,
// when Redis may have run it already.
type unrepeatable struct{ *redis.Cmd }

func (unrepeatable) NoRetry() bool { return true }

func isCrossSlot(err error) bool { return err != nil && redis.HasErrorPrefix(err, "CROSSSLOT") }

func isReply(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}
