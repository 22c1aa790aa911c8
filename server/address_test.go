package server

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClientAddress(t *testing.T) {
	const proxy, xff = "10.0.0.1:9", "X-Forwarded-For"
	for _, c := range []struct {
		header string
		sent   []string
		want   string
	}{
		{"", []string{"From", "192.0.2.1:9", xff, "198.51.100.7"}, "192.0.2.1"},
		{"", []string{"From", "192.0.2.1"}, "192.0.2.1"},
		{"", []string{"From", "[::ffff:192.0.2.1]:9"}, "192.0.2.1"},
		{"", []string{"From", "[2001:db8:1:2:3:4:5:6]:9"}, "2001:db8:1:2::/64"},
		{"", []string{"From", "[fe80::1%eth0]:9"}, "fe80::/64"},
		{"", []string{"From", "[64:ff9b::192.0.2.1]:9"}, "192.0.2.1"},
		{"", []string{"From", proxy, xff, "64:ff9b::c633:6407"}, "198.51.100.7"},
		{"", []string{"From", "[64:ff9b:1:2::c000:201]:9"}, "64:ff9b:1:2::c000:201"},
		{"", []string{"From", "[2001:0:4136:e378:8000:63bf:3fff:fdd2]:9"}, "192.0.2.45"},
		{"", []string{"From", ""}, "unknown"},
		{"", []string{"From", proxy}, "10.0.0.1"},
		{"", []string{"From", proxy, xff, "203.0.113.9, 198.51.100.7, 10.0.0.2"}, "198.51.100.7"},
		{"", []string{"From", proxy, xff, "203.0.113.9", xff, "198.51.100.7:4711"}, "198.51.100.7"},
		{"", []string{"From", "[::ffff:10.0.0.1]:9", xff, "2001:DB8::1"}, "2001:db8::/64"},
		{"", []string{"From", "[fd00::1]:9", xff, "198.51.100.7"}, "198.51.100.7"},
		{"", []string{"From", proxy, xff, "203.0.113.9, junk"}, "10.0.0.1"},
		{"", []string{"From", proxy, xff, "10.9.9.9"}, "10.9.9.9"},
		{"", []string{"From", proxy, xff, "203.0.113.9, junk, 10.9.9.9"}, "10.9.9.9"},
		{"", []string{"From", proxy, "X-Real-IP", "203.0.113.9", "Forwarded", "for=203.0.113.9"}, "10.0.0.1"},
		{"forwarded", []string{"From", proxy, "Forwarded", `for=203.0.113.9, for="[2001:db8::1]:4711"`}, "2001:db8::/64"},
		{"X-Real-IP", []string{"From", proxy, "X-Real-IP", "198.51.100.7", xff, "203.0.113.9"}, "198.51.100.7"},
		{"X-Real-IP", []string{"From", "192.0.2.1:9", "X-Real-IP", "198.51.100.7"}, "192.0.2.1"},
	} {
		p, err := newProxies([]string{"10.0.0.0/8", " fd00::1 "}, c.header)
		require.NoError(t, err)
		assert.Equal(t, c.want, p.clientAddress(request("GET", "/", c.sent...)), c.sent)
	}
}

func TestForgedForwardingHeadersGainNothing(t *testing.T) {
	direct := Wrap(okHandler, perDay(3))
	proxied := newLimiter(t, Config{Rules: []Rule{{Limit: perDay(3)}}, TrustedProxies: []string{"10.0.0.1"}}).Wrap(okHandler)
	var directly, throughProxy, rotating int
	for i := range 50 {
		forged := fmt.Sprint("203.0.113.", i)
		directly += countOK(direct, 1, "/", "X-Forwarded-For", forged, "X-Real-IP", forged, "True-Client-IP", forged, "Forwarded", "for="+forged)
		throughProxy += countOK(proxied, 1, "/", "From", "10.0.0.1:9", "X-Forwarded-For", forged+", 198.51.100.7", "X-Real-IP", forged)
		rotating += countOK(direct, 1, "/", "From", fmt.Sprintf("[2001:db8::%x]:%d", i, 1000+i))
	}
	assert.Equal(t, []int{3, 3, 3}, []int{directly, throughProxy, rotating})
}
