package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// upstreamIdleConns keeps a busy proxy from opening a connection per request,
// as net/http's default of 2 would make it.
const upstreamIdleConns = 1024

// upstreamURL is the value of an --upstream flag.
type upstreamURL struct{ url *url.URL }

func (u *upstreamURL) UnmarshalText(text []byte) (err error) {
	if u.url != nil {
		return errors.New("given twice: a process has one upstream, so run one for each")
	}
	u.url, err = parseSecretURL(string(text), "http", "https")
	return err
}

// base is the path that goes before each request's.
func (u upstreamURL) base() string { return strings.TrimSuffix(u.url.EscapedPath(), "/") }

// below returns what follows the base in other's path, if that begins with the base.
func (u upstreamURL) below(other *url.URL) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(other.EscapedPath(), u.base())
	return rest, ok && (rest == "" || rest[0] == '/')
}

// isOriginOf reports whether other names the upstream. An API behind a balancer
// that ends TLS may call itself http. The reverse is a redirect to another service.
func (u upstreamURL) isOriginOf(other *url.URL) bool {
	if !strings.EqualFold(other.Hostname(), u.url.Hostname()) {
		return false
	}
	scheme := cmp.Or(other.Scheme, u.url.Scheme)
	port := cmp.Or(other.Port(), defaultPorts[scheme])
	return scheme == u.url.Scheme && port == portOf(u.url) || scheme == "http" && port == "80" && portOf(u.url) == "443"
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func portOf(u *url.URL) string { return cmp.Or(u.Port(), defaultPorts[u.Scheme]) }

// checkApartFrom catches an upstream that is this very process, as when both are
// left at port 8080. One request would then go round until no socket is left.
func (u upstreamURL) checkApartFrom(listen address) error {
	if listen.serves(u.url) {
		return fmt.Errorf("--upstream is the address that this process listens on (%s): give --listen another port", listen)
	}
	return nil
}

// outboundProxy returns the proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY give
// for u, or nil. This process is none: the variable was set for its clients.
func (u upstreamURL) outboundProxy(listen address) *url.URL {
	via, err := http.ProxyFromEnvironment(&http.Request{URL: u.url})
	if err != nil || via == nil || listen.serves(via) { // the one error is for CGI programs, which must ignore HTTP_PROXY
		return nil
	}
	return via
}

// serves reports whether u plainly leads to a listener at a.
func (a address) serves(u *url.URL) bool {
	host, port, _ := net.SplitHostPort(string(a))
	ours, theirs := literalIP(host), literalIP(u.Hostname())
	return port == portOf(u) &&
		(theirs.IsValid() && ours == theirs || ours.IsUnspecified() && theirs.IsLoopback() || ours.IsLoopback() && theirs.IsUnspecified())
}

// literalIP is invalid for a name that only DNS knows.
func literalIP(host string) netip.Addr {
	switch strings.ToLower(host) {
	case "", "::":
		host = "0.0.0.0"
	case "localhost":
		host = "127.0.0.1"
	}
	ip, _ := netip.ParseAddr(host)
	return ip
}

// upstreamTransport passes requests on as they are, straight to their host. An
// answer must begin within timeout of the request's end, unless that is zero.
func upstreamTransport(timeout time.Duration) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return pooledConn{conn}, nil
	}
	t.Proxy = nil
	t.DisableCompression = true
	t.MaxIdleConns, t.MaxIdleConnsPerHost = upstreamIdleConns, upstreamIdleConns
	t.ResponseHeaderTimeout = timeout
	return t
}
