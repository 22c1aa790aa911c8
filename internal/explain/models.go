package explain

import (
	"net/http"
	"sync"
	"sync/atomic"

	"example.com/pacer/internal/request"
)

// maxModels bounds the memory. Later ones go by their tags.
const maxModels = 256

// Models remembers the names of models, which groups hold only as hashes.
// The zero value is ready, and safe for concurrent use.
type Models struct {
	names sync.Map
	count atomic.Int64
}

// Learn notes the name of req's model, whose hash is given, if that is new.
func (m *Models) Learn(hash uint32, req *http.Request) {
	if hash == 0 || m.count.Load() >= maxModels {
		return
	}
	if _, known := m.names.Load(hash); !known {
		m.names.Store(hash, Label(request.ModelName(req, hash)))
		m.count.Add(1)
	}
}

// name returns the name of a model, or else its tag.
func (m *Models) name(hash uint32) string {
	if name, known := m.names.Load(hash); known && name != "" {
		return name.(string)
	}
	return tag(hash)
}
