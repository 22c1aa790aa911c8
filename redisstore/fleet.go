package redisstore

import (
	"context"
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"example.com/pacer"
)

//go:embed lua/swap.lua
var swapLua string

// fleetKeys begins the keys of a fleet's records, after the prefix. Its version
// is that of lua/swap.lua's values. The data in them carries its own.
const fleetKeys = "fleet:v1:"

// Fleet returns an option that makes all the transports that use the same Redis
// and prefix pace as one client:
//
//	transport := pacer.NewTransport(nil, redisstore.Fleet(client))
//
// They share credit and pauses. While Redis is down each keeps to its share, and no
// request fails for it. Like [New], Fleet does not connect, and the client stays
// the caller's to close.
func Fleet(client redis.UniversalClient, opts ...Option) pacer.Option {
	return pacer.WithFleet(newFleet(client, opts))
}

type fleet struct {
	link *link
	swap *script
}

func newFleet(client redis.UniversalClient, opts []Option) *fleet {
	return &fleet{newLink(client, opts), newScript(swapLua)}
}

// Swap implements [pacer.Fleet], with the arguments and the reply that lua/swap.lua describes.
func (f *fleet) Swap(ctx context.Context, key string, old uint64, next pacer.FleetRecord) (pacer.FleetRecord, time.Time, error) {
	reply, err := f.link.run(ctx, f.swap, []string{f.link.prefix + fleetKeys + key},
		fmt.Sprintf("%016x", old), fmt.Sprintf("%016x", next.Version), next.Data, max(next.TTL.Milliseconds(), 1))
	if err != nil {
		return pacer.FleetRecord{}, time.Time{}, err
	}
	if fields, err := reply.StringSlice(); err == nil && len(fields) == 4 {
		version, err1 := strconv.ParseUint(fields[0], 16, 64)
		seconds, err2 := strconv.ParseInt(fields[2], 10, 64)
		micros, err3 := strconv.ParseInt(fields[3], 10, 64)
		if err1 == nil && err2 == nil && err3 == nil {
			return pacer.FleetRecord{Version: version, Data: []byte(fields[1])}, time.Unix(seconds, micros*1000), nil
		}
	}
	return pacer.FleetRecord{}, time.Time{}, fmt.Errorf("redisstore: unexpected reply %v", reply.Val())
}
