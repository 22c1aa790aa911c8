package sdks

import (
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/slack-go/slack"
	"github.com/stretchr/testify/assert"

	"example.com/pacer"
	"example.com/pacer/pacertest"
	"example.com/pacer/server"
)

func newSlack(token string) *slack.Client {
	return slack.New(token, slack.OptionHTTPClient(&http.Client{Transport: pacer.NewTransport(nil)}))
}

// slackAt returns the manual's client, pointed at srv.
func slackAt(srv *pacertest.Server) *slack.Client {
	client := newSlack("xoxb-test")
	slack.OptionAPIURL(srv.URL + "/api/")(client)
	return client
}

// One method has ten minutes of work. Another, which is called now and then, has a counter of its own.
func TestSlackBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const latency = 100 * time.Millisecond
		srv := serve(t, pacertest.ByMethod(server.PerMinute(50)), pacertest.WithLatency(latency))
		client, start := slackAt(srv), time.Now()
		var bot sync.WaitGroup
		var waited time.Duration
		bot.Go(func() {
			for range 50 {
				time.Sleep(10 * time.Second)
				asked := time.Now()
				_, _, err := client.PostMessageContext(t.Context(), "C1", slack.MsgOptionText("hello", false))
				assert.NoError(t, err)
				waited = max(waited, time.Since(asked)-latency)
			}
		})

		inParallel(t, 10, 55, func() error {
			_, err := client.GetUserInfoContext(t.Context(), "U1")
			return err
		})

		wantPaced(t, 550, srv.Refused(), time.Since(start), 10*time.Minute)
		bot.Wait()
		t.Logf("a message waited up to %v", waited)
		assert.Less(t, waited, time.Second, "a message's wait")
	})
}

func TestSlack(t *testing.T) {
	scenario(t, "a refused message is sent again", func(t *testing.T) {
		handler := answering(429, 200)
		client := slackAt(serve(t, hourly(1000), pacertest.WithHandler(handler)))

		_, _, _ = client.PostMessageContext(t.Context(), "C1", slack.MsgOptionText("hello", false)) // the script's answer is not Slack's

		handler.assertSentTwice(t, "hello")
	})

	scenario(t, "a refusal that pacer gives up on is its RateLimitedError", func(t *testing.T) {
		srv := serve(t, hourly(1000), pacertest.WithHandler(answering(429)))

		_, err := slackAt(srv).GetUserInfoContext(t.Context(), "U1")

		assert.ErrorAs(t, err, new(*slack.RateLimitedError))
		assert.Equal(t, 10, srv.Admitted())
	})

	scenario(t, "a call that may not wait gets a WaitError", func(t *testing.T) {
		client := slackAt(serve(t, hourly(1)))
		_, err := client.GetUserInfoContext(t.Context(), "U1")
		assert.NoError(t, err)

		_, err = client.GetUserInfoContext(pacer.NoWait(t.Context()), "U1")

		assert.ErrorAs(t, err, new(*pacer.WaitError))
	})
}
