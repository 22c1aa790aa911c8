package server

import "sort"

// maxLogCount bounds one key's log, which takes 16 bytes a request.
const maxLogCount = 1_000_000

// A logEntry is one admitted request. Running totals, in place of costs, let a
// binary search sum any stretch of the log.
type logEntry struct {
	at     int64
	before int64 // the total cost of all earlier entries
}

// slidingLog counts what was spent in the last period, exactly. The state's
// used is the running total, and the caller records a payment with appendLog.
func (q *quota) slidingLog(s state, log []logEntry, cost, now int64) (state, forecast) {
	var full int64
	if len(log) > 0 {
		full = log[len(log)-1].at + q.period
	}

	s.at = now
	log = q.unexpired(log, now)
	if cost > 0 {
		mustExpire := sort.Search(len(log), func(i int) bool { return s.used-log[i].before+cost <= q.count })
		if mustExpire > 0 {
			s.at = log[mustExpire-1].at + q.period
			log = q.unexpired(log, s.at)
		}
		full = s.at + q.period
	}

	spent := cost
	if len(log) > 0 {
		spent += s.used - log[0].before
	}
	s.used += cost
	return s, forecast{s.at - now, q.count - spent, full}
}

// appendLog records the payment of cost that led to s.
func (q *quota) appendLog(log []logEntry, s state, cost, now int64) []logEntry {
	if live := q.unexpired(log, now); len(live) <= len(log)/2 {
		log = log[:copy(log, live)] // only now, so that the copying stays cheap
	}
	return append(log, logEntry{s.at, s.used - cost})
}

// shortenLog takes cost off the latest entries.
func shortenLog(s state, log []logEntry, cost int64) (state, []logEntry) {
	used := s.used - cost
	kept := sort.Search(len(log), func(i int) bool { return log[i].before >= used })
	if kept == 0 {
		return state{}, nil
	}
	return state{at: log[kept-1].at, used: used}, log[:kept]
}

func (q *quota) unexpired(log []logEntry, now int64) []logEntry {
	return log[sort.Search(len(log), func(i int) bool { return log[i].at+q.period > now }):]
}
