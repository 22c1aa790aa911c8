package chance

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyASeedRepeats(t *testing.T) {
	first := func(base http.RoundTripper) uint64 { return For(base).Uint64() }
	assert.Equal(t, first(Seeded{Seed: 7}), first(Seeded{Seed: 7}))
	assert.NotEqual(t, first(Seeded{Seed: 7}), first(Seeded{Seed: 8}))
	assert.NotEqual(t, first(nil), first(http.DefaultTransport))
}
