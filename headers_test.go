package pacer

import (
	"encoding/json"
	"math"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A dialectCase is one response of testdata/dialects.json, and its meaning.
type dialectCase struct {
	Name    string
	Now     time.Time
	Status  int
	Headers [][2]string
	Body    string
	Want    struct {
		Refused, Retry bool
		RetryAfter     *float64 `json:"retry_after_s"`
		Quotas         []struct {
			Name, Unit       string
			Limit, Remaining *int64
			Reset            *float64 `json:"reset_s"`
			Window           *float64 `json:"window_s"`
		}
	}
}

func loadDialects(tb testing.TB) []dialectCase {
	tb.Helper()
	data, err := os.ReadFile("testdata/dialects.json")
	require.NoError(tb, err)
	var file struct{ Cases []dialectCase }
	require.NoError(tb, json.Unmarshal(data, &file))
	require.NotEmpty(tb, file.Cases)
	return file.Cases
}

func (c dialectCase) header(spell func(string) string) http.Header {
	header := http.Header{}
	for _, h := range c.Headers {
		header[spell(h[0])] = append(header[spell(h[0])], h[1])
	}
	return header
}

func (c dialectCase) check(t *testing.T, got Report) {
	t.Helper()
	count := func(n *int64) int64 {
		if n == nil {
			return Unknown
		}
		return *n
	}
	span := func(seconds *float64, absent time.Duration) time.Duration {
		if seconds == nil {
			return absent
		}
		return time.Duration(math.Round(*seconds * 1e9))
	}
	var want []Quota
	for _, q := range c.Want.Quotas {
		want = append(want, Quota{
			Name: q.Name, Unit: q.Unit, Limit: count(q.Limit), Remaining: count(q.Remaining),
			Reset: span(q.Reset, Unknown), Window: span(q.Window, 0),
		})
	}
	for i := range got.Quotas {
		got.Quotas[i].Cost = 0 // not labelled
	}
	assert.Equal(t, c.Want.Refused, got.Refused, "refused")
	assert.Equal(t, c.Want.Retry, got.Refused && !got.Final, "retry")
	assert.Equal(t, span(c.Want.RetryAfter, 0), got.RetryAfter, "retry after")
	assert.ElementsMatch(t, want, got.Quotas)
}

func TestParseDialects(t *testing.T) {
	for _, c := range loadDialects(t) {
		t.Run(c.Name, func(t *testing.T) {
			for _, spell := range []func(string) string{http.CanonicalHeaderKey, strings.ToLower, strings.ToUpper} {
				c.check(t, Parse(c.Status, c.header(spell), []byte(c.Body), c.Now))
			}
		})
	}
}

func TestParseCost(t *testing.T) {
	for _, header := range []http.Header{
		{"Ratelimit": {`"burst";a=80;w=45;c=2`}},
		{"X-Ratelimit-Remaining": {"80"}, "X-Ratelimit-Cost": {"2"}},
	} {
		quotas := Parse(http.StatusOK, header, nil, time.Now()).Quotas
		require.Len(t, quotas, 1, header)
		assert.EqualValues(t, 2, quotas[0].Cost, header)
	}
}

func TestParseOtherSpellingsOfAWait(t *testing.T) {
	now := time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC)
	for _, value := range []string{
		"120 seconds", "2 Minutes", "2min", "04 Jan 2027 09:02:00 GMT", "Mon, 04-Jan-2027 09:02:00 GMT",
		"Mon, 04 Jan 2027 10:02:00 +01:00", "Mon Jan 04 09:02:00 UTC 2027", "2027-01-04T10:02+01:00[Europe/Paris]",
	} {
		header := http.Header{"Retry-After": {value}, "Date": {"Thu, 01 Jan 1970 00:00:00 GMT"}}
		assert.Equal(t, 2*time.Minute, Parse(429, header, nil, now).RetryAfter, value)
	}
}

func TestParseOtherSpellingsOfAQuota(t *testing.T) {
	want := Quota{Unit: "requests", Limit: 10, Remaining: 4, Reset: 30 * time.Second, Window: 24 * time.Hour}
	for _, fields := range []string{
		"Limit=10/day,Remaining=4,Reset-Sec=30", "Limit=10 per 1 day,Consumed=6,Reset-Time-Ms=30000",
		"Allowed=10,Available=4,Expiry-Time=30,Period=1d", "Burst-Capacity=10,Remaining=4,Seconds-Until-Reset=30,Window=day",
		"Limit=10/1d,Remaining=4,Reset-Epoch-Seconds=1799053230",
		"Limit=10/1d,Allowed=true,Remaining=4,Available=yes,Next-Reset=30", "Limit=10/1d,Capacity=50,Remaining=4,Resets-In=30",
	} {
		header := http.Header{}
		for field := range strings.SplitSeq(fields, ",") {
			name, value, _ := strings.Cut(field, "=")
			header.Set("X-RateLimit-"+name, value)
		}
		quotas := Parse(http.StatusOK, header, nil, time.Unix(1799053200, 0)).Quotas
		require.Len(t, quotas, 1, fields)
		assert.Equal(t, want, quotas[0], fields)
	}
}
