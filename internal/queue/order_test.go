package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// arriveAll has calls arrive a millisecond apart.
func (r *rig) arriveAll(names ...string) {
	for _, name := range names {
		r.pass(time.Millisecond)
		r.arrive(name)
	}
}

func TestNewestGoFirstForAMinuteAfterHangUps(t *testing.T) {
	r := newRig(5 * second)
	r.arriveAll("old 1", "old 2")
	r.pass(second)
	r.hangUpThree(second)
	r.arriveAll("new 1", "new 2")
	r.arrive("urgent", priority(1))
	r.arrive("idle", priority(-1))
	r.pass(time.Minute)
	assert.Equal(t, []string{"urgent", "new 2", "new 1"}, r.served[:3])
	assert.Equal(t, []string{"old 1", "old 2", "idle"}, r.served[3:])

	r.served = nil
	r.arriveAll("1", "2", "3")
	r.pass(time.Minute)
	assert.Equal(t, []string{"1", "2", "3"}, r.served)
}

func TestCallersWhoNeverWaitedChangeNothing(t *testing.T) {
	r := newRig(second)
	for range 10 {
		r.q.HungUp(&r.newCall("in flight").Waiter, r.now)
	}
	r.arriveAll("1", "2")
	r.pass(time.Minute)
	assert.Equal(t, []string{"1", "2"}, r.served)
}

func TestStrayHangUpsChangeNothing(t *testing.T) {
	r := newRig(second)
	for range 10 {
		r.hangUp(r.arrive("gone"))
		r.pass(50 * time.Millisecond)
		r.answer(0, slices.Repeat([]time.Duration{second}, 40)...)
	}
	r.arriveAll("1", "2")
	r.pass(time.Minute)
	assert.Equal(t, []string{"1", "2"}, r.served)
}

func TestCancelledJobChangesNothingForTheNext(t *testing.T) {
	r := newRig(second)
	for range 100 {
		r.hangUp(r.arrive("gone"))
	}
	r.arriveAll("1", "2")
	r.pass(time.Minute)
	assert.Equal(t, []string{"1", "2"}, r.served)
}

// windowOpens returns a rig in which callers have hung up after 10 s, and two
// more have waited for 9.5 s and 5 s, just as the gate lets everybody through.
func windowOpens(prepare func(*rig)) (r *rig, old *call) {
	r = newRig(11 * second)
	r.gap = 0
	r.answer(0, second)
	r.pass(1500 * time.Millisecond)
	old = r.arrive("old")
	r.pass(4500 * time.Millisecond)
	r.arrive("young")
	r.pass(4 * second)
	r.hangUpThree(10 * second)
	prepare(r)
	r.pass(second)
	return r, old
}

func TestCallerWhoIsAboutToHangUpIsPassedOver(t *testing.T) {
	r, old := windowOpens(func(*rig) {})
	assert.Equal(t, []string{"young"}, r.served)
	r.pass(500 * time.Millisecond)
	r.hangUp(old)
	assert.Zero(t, r.q.Len())
}

func TestCallerWhoStaysIsServedAfterAll(t *testing.T) {
	r, _ := windowOpens(func(*rig) {})
	r.pass(600 * time.Millisecond)
	assert.Equal(t, []string{"young", "old"}, r.served)
}

func TestFewHangUpsAmongThoseWhoStayAreNoRisk(t *testing.T) {
	r, _ := windowOpens(func(r *rig) {
		for range 24 {
			stayer := r.newCall("", func(c *call) { c.Began = r.now.Add(-20 * second) })
			r.q.Answered(&stayer.Waiter, r.now.Add(-second), r.now)
		}
	})
	assert.ElementsMatch(t, []string{"old", "young"}, r.served)
}

func TestCallThatHasBarelyWaitedIsNotPassedOver(t *testing.T) {
	r := newRig(second)
	r.answer(0, 20*second)
	r.hangUpThree(15 * second)
	r.arrive("call")
	r.pass(second)
	assert.Equal(t, []string{"call"}, r.served)
}

func TestPatientCallersGetAShareOfAnOverload(t *testing.T) {
	r := newRig(100 * time.Millisecond)
	for i := range 1000 {
		r.arrive(fmt.Sprint("batch ", i))
	}
	var service []*call
	for i := range 40 * 60 { // for a minute, each staying 2 s
		if service = append(service, r.arrive("service")); i >= 80 && service[i-80].Queued() {
			r.hangUp(service[i-80])
		}
		r.pass(25 * time.Millisecond)
	}
	batch := 0
	for _, name := range r.served[100:] {
		if name != "service" {
			batch++
		}
	}
	assert.InDelta(t, 0.25, float64(batch)/float64(len(r.served)-100), 0.05)
}
