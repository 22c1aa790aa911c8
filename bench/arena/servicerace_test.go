package arena

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A service is a server, and the writes that keep arriving for it at random,
// whether or not earlier ones have ended.
type service struct {
	name    string
	seed    uint64
	server  newServer
	plan    plan
	silent  bool
	load    float64 // arrivals, over the quota
	lasts   time.Duration
	timeout time.Duration
	leaves  leaving
	latency func(*rand.Rand) time.Duration // of an admitted request
	outage  time.Duration                  // of bare 503s, from a third of the way in
}

// A leaving is how callers give up.
type leaving string

const (
	byDeadline leaving = "deadline"
	byTimeout  leaving = "Client.Timeout"
	byHangUp   leaving = "hang-up" // they cancel and state no deadline, as a proxy's clients do
)

// A tally is how a client did for a service.
type tally struct {
	succeeded int
	admitted  int // by the server: more than succeeded, if it worked for callers who gave up
	refused   int
}

// An arrival is a call, and how long the server takes if it admits it.
type arrival struct {
	at      time.Time
	latency time.Duration
}

// run offers the service's calls to a client. A nil client is the oracle.
func (s service) run(t *testing.T, newClient client, seed uint64) (res tally) {
	synctest.Test(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(s.seed, 1000+seed))
		time.Sleep(time.Until(time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)) + time.Duration(rng.Int64N(int64(time.Hour))))
		arrivals := s.arrivals(rng)
		w := &serviceWire{wire: wire{handler: s.withOutage(s.server(t)), rng: rng, oracle: newClient == nil}}
		if newClient == nil {
			res.succeeded = s.askOracle(w, arrivals)
			return
		}

		c := &http.Client{Transport: newClient(w, course{})}
		if s.leaves == byTimeout {
			c.Timeout = s.timeout
		}
		var succeeded atomic.Int64
		var calls sync.WaitGroup
		for _, a := range arrivals {
			time.Sleep(time.Until(a.at))
			calls.Go(func() {
				ctx, cancel := s.context(a)
				defer cancel()
				if succeeds(c, newWrite(ctx)) {
					succeeded.Add(1)
				}
			})
		}
		calls.Wait()
		res = tally{int(succeeded.Load()), int(w.admitted.Load()), int(w.refused.Load())}
	})
	return res
}

func (s service) arrivals(rng *rand.Rand) (arrivals []arrival) {
	gap := float64(s.plan.period) / float64(s.plan.limit) / s.load
	for at, end := time.Now(), time.Now().Add(s.lasts); at.Before(end); at = at.Add(time.Duration(rng.ExpFloat64() * gap)) {
		arrivals = append(arrivals, arrival{at, s.latency(rng)})
	}
	return arrivals
}

func (s service) withOutage(up http.Handler) http.Handler {
	from := time.Now().Add(s.lasts / 3)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if since := time.Since(from); 0 <= since && since < s.outage {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		up.ServeHTTP(w, r)
	})
}

// askOracle returns what the quota allows: the calls that succeed if each is
// let in, in turn, at the first instant that the server would admit it, and
// none is let in whose answer would come too late.
func (s service) askOracle(w *serviceWire, arrivals []arrival) (succeeded int) {
	req, poll := newWrite(context.Background()), s.plan.period/time.Duration(4*s.plan.limit)
	for _, a := range arrivals {
		time.Sleep(time.Until(a.at))
		for ; time.Since(a.at)+a.latency < s.timeout; time.Sleep(poll) {
			if w.serve(req, nil).StatusCode == http.StatusOK {
				succeeded++
				break
			}
		}
	}
	return succeeded
}

type latencyKey struct{}

func (s service) context(a arrival) (context.Context, context.CancelFunc) {
	ctx := context.WithValue(context.Background(), latencyKey{}, a.latency)
	if s.leaves == byDeadline {
		return context.WithTimeout(ctx, s.timeout)
	}
	ctx, cancel := context.WithCancel(ctx)
	if s.leaves == byHangUp {
		time.AfterFunc(s.timeout, cancel)
	}
	return ctx, cancel
}

func newWrite(ctx context.Context) *http.Request {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://api.test/orders", nil)
	if err != nil {
		panic(err)
	}
	return req
}

// A serviceWire is a wire that callers can walk away from. A request that has
// left reaches the server all the same.
type serviceWire struct {
	wire
	admitted atomic.Int64
}

func (w *serviceWire) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, left := req.Context(), time.Now()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	time.Sleep(w.between(10*time.Millisecond, 40*time.Millisecond))
	resp, back := w.serve(req, nil), w.between(10*time.Millisecond, 40*time.Millisecond)
	if resp.StatusCode == http.StatusOK {
		w.admitted.Add(1)
		back = ctx.Value(latencyKey{}).(time.Duration) - time.Since(left)
	} else {
		w.refused.Add(1)
	}
	select {
	case <-time.After(back):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return resp, nil
}

// even answers take from half to one and a half times the mean.
func even(mean time.Duration) func(*rand.Rand) time.Duration {
	return func(rng *rand.Rand) time.Duration { return mean/2 + time.Duration(rng.Int64N(int64(mean))) }
}

// tailed answers are log-normal. One in a hundred takes over three times the median, and none over five.
func tailed(median time.Duration) func(*rand.Rand) time.Duration {
	return func(rng *rand.Rand) time.Duration {
		return time.Duration(float64(median) * min(math.Exp(rng.NormFloat64()/2), 5))
	}
}
