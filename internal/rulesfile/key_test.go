package rulesfile

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/pacer/server"
)

func TestKeysAsPeopleTypeThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"header:X-Tenant":                  {"header:X-Tenant", `"Header: x-tenant"`, "HEADER=X-TENANT", "header X-Tenant", "{header: X-Tenant}", "\n      header: X-Tenant"},
		"query:user":                       {"query:user", "'Query : user'", "query_param:user", "param:user", "[query: user]"},
		"query:user[email]":                {`"query:user[email]"`},
		"query:user+address":               {"query:user+ip", "[address, query:user]", "query:user and address"},
		"header:X-Tenant+address+endpoint": {"[route, {header: x-tenant}, IP]"},
	} {
		for _, text := range texts {
			assert.Equal(t, []string{want}, mustParse(t, oneRule+"    key: "+text).Keys, text)
		}
	}
}

func TestWhatARequestClaims(t *testing.T) {
	for _, c := range []struct {
		key, target string
		tenants     []string
		want        string
	}{
		{"header:x-tenant", "/", []string{"Acme"}, "acme"},
		{"header:x-tenant", "/", []string{"acme", "", "ACME"}, "acme"},
		{"header:x-tenant", "/", []string{"other", "acme"}, several},
		{"header:x-tenant", "/?x-tenant=acme", nil, ""},
		{"header:host", "http://acme.example/", nil, "acme.example"},
		{"query:user", "/?user=+Al%69ce%20", nil, "alice"},
		{"query:user", "/?USER=alice&next=/", nil, "alice"},
		{"query:user", "/?user=other&user=alice", nil, several},
		{"query:user", "/?user=alice;", nil, "alice"},
		{"query:user", "/?%75ser=100%", nil, "100%"},
		{"query:user", "/?user=alice" + strings.Repeat("&", 20_000), nil, "alice"},
		{"query:user", "/?user=", nil, ""},
	} {
		r := httptest.NewRequest("GET", c.target, nil)
		r.Header["X-Tenant"] = c.tenants
		assert.Equal(t, c.want, mustParse(t, oneRule+"    key: "+c.key).Config.Rules[0].KeyFunc(r), c)
	}
}

func TestDryRunsAndUnlimitedTiers(t *testing.T) {
	r := mustParse(t, oneRule+"    Dry-Run: yes\n    tiers: {staff: Unlimited, own: {limit: no limit}}").Config.Rules[0]
	assert.True(t, r.DryRun)
	assert.Equal(t, map[string]server.Limit{"staff": server.Unlimited, "own": server.Unlimited}, r.Tiers)
}
