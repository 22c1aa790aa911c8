package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGatewayDropsForgedForwardingHeadersInAnySpelling(t *testing.T) {
	p := startGateway(t, threeADay, func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.Header) })
	got := get(t, p.url, "X_Forwarded_For", "forged", "X-Real_IP", "forged", "X-Forwarded-Prefix", "forged", "X-Other", "kept")
	assert.NotContains(t, got.body, "forged")
	assert.Contains(t, got.body, "kept")
}

func TestARedirectStaysBehindTheGateway(t *testing.T) {
	p := startGateway(t, threeADay, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "http://"+r.Host+"/new", http.StatusFound)
		}
	})
	assert.Equal(t, p.url+"/new", get(t, p.url+"/old").Request.URL.String())
}
