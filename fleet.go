package pacer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Fleet is a store through which replicas share what they know of each
// scope, so that they pace as one client. It holds opaque records.
// Package redisstore provides one.
type Fleet interface {
	// Swap atomically replaces the record under key with next, if next has
	// data and the stored version is old. A missing record has version 0.
	// It returns the record that is stored afterwards, whose data it may omit
	// if that is the caller's own or old, and the time by the store's clock.
	//
	// It is called from many goroutines at once. It must swap at most once,
	// and return when ctx ends, which is within two seconds. After an error the
	// replica paces alone until the store answers again, and no request fails.
	Swap(ctx context.Context, key string, old uint64, next FleetRecord) (stored FleetRecord, now time.Time, err error)
}

// A FleetRecord is one scope's state in a [Fleet]. It holds no credential.
type FleetRecord struct {
	Version uint64
	Data    []byte
	TTL     time.Duration // how long to keep it
}

const (
	// storePatience is the longest that calls wait for one exchange.
	storePatience = 2 * time.Second

	// A store that is down is checked this often, while there are calls.
	storeCheckInterval = 250 * time.Millisecond

	// The check is a write, since a store that is full or read-only still reads.
	storeCheckKey = "check"

	// maxNews bounds the events that wait for a call to report them.
	maxNews = 16
)

// A fleetStore is a Fleet and its health. Once it has failed, no call of any
// scope waits for it until a check in the background has found it well.
type fleetStore struct {
	fleet Fleet
	down  atomic.Bool

	mu      sync.Mutex
	checkAt instant // never while a check is under way
	news    []Event
}

// usable reports whether the store is up, and otherwise sees that it is checked.
func (f *fleetStore) usable() bool {
	if !f.down.Load() {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.checkAt <= localNow() {
		f.checkAt = never
		go f.check()
	}
	return false
}

func (f *fleetStore) check() {
	_, _, err := f.swap(storeCheckKey, 0, FleetRecord{Version: 1, Data: []byte("ok"), TTL: storeCheckInterval})
	if err == nil {
		f.setDown(false, Event{Kind: EventFleetUp})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.checkAt = localNow().Add(storeCheckInterval)
}

// swap belongs to no one call, since an exchange carries the business of many.
func (f *fleetStore) swap(key string, old uint64, next FleetRecord) (FleetRecord, time.Time, error) {
	ctx, cancel := context.WithTimeout(context.Background(), storePatience)
	defer cancel()
	stored, now, err := f.fleet.Swap(ctx, key, old, next)
	if err != nil {
		f.setDown(true, Event{Kind: EventFleetDown, Err: err})
	}
	return stored, now, err
}

func (f *fleetStore) setDown(down bool, news Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.down.Swap(down) != down {
		f.news = append(f.news[max(len(f.news)+1-maxNews, 0):], news)
	}
}

func (f *fleetStore) takeNews() (news []Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	news, f.news = f.news, nil
	return news
}
