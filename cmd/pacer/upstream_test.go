package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnUpstreamMustNotBeTheListener(t *testing.T) {
	for _, c := range []struct {
		listen   address
		upstream string
		same     bool
	}{
		{"127.0.0.1:8080", "http://LOCALHOST:8080/v1", true},
		{"127.0.0.1:8080", "http://0.0.0.0:8080", true},
		{":8080", "http://[::1]:8080", true},
		{"[::]:80", "http://127.0.0.1", true},
		{"127.0.0.1:8080", "http://127.0.0.1:9000", false},
		{"192.0.2.1:8080", "http://127.0.0.1:8080", false},
		{":8080", "http://app.test:8080", false},
		{"edge.test:8080", "http://app.test:8080", false},
	} {
		var u upstreamURL
		require.NoError(t, u.UnmarshalText([]byte(c.upstream)))
		assert.Equal(t, c.same, u.checkApartFrom(c.listen) != nil, c)
	}

	taken := httptest.NewServer(nil)
	defer taken.Close()
	for _, command := range [][]string{{"proxy"}, {"gateway", "--rules", writeRules(t, threeADay)}} {
		output, status := run(t, append(command, "--upstream", taken.URL, "--listen", taken.Listener.Addr().String())...)
		assert.Contains(t, output, "give --listen another port")
		assert.Equal(t, 1, status)
	}
}

func TestProxyHonoursTheEnvironmentsProxy(t *testing.T) {
	asked := make(chan string, 100)
	office := startUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		asked <- fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Header.Get("Proxy-Authorization"))
		w.WriteHeader(http.StatusTeapot)
	})
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		t.Setenv(name, strings.Replace(office, "//", "//u:SECRET@", 1))
	}
	t.Setenv("NO_PROXY", "inside.test")

	p := startProxy(t, "http://api.test")
	assert.Equal(t, 418, get(t, p.url+"/a").StatusCode)
	assert.Equal(t, "GET http://api.test/a Basic dTpTRUNSRVQ=", <-asked)

	p = startProxy(t, "https://api.test")
	assert.Equal(t, 502, get(t, p.url, "Pacer-Max-Wait", "0").StatusCode)
	assert.Equal(t, "CONNECT api.test:443 Basic dTpTRUNSRVQ=", <-asked)
	p.await("environment's proxy")
	assert.NotContains(t, p.output(), "SECRET")

	assert.NotContains(t, startProxy(t, "https://api.inside.test").output(), "environment's proxy")

	// Were it its own proxy, each request would go round for ever. The port is taken, so it ends at once.
	output, _ := run(t, "proxy", "--upstream", "http://api.test", "--listen", strings.TrimPrefix(office, "http://"))
	assert.Contains(t, output, "listen tcp")
	assert.NotContains(t, output, "environment's proxy")
}
