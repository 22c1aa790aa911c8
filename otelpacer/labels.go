package otelpacer

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
)

const (
	keyCause       = attribute.Key("pacer.cause")
	keyWait        = attribute.Key("pacer.wait")
	keyAttempts    = attribute.Key("pacer.attempts")
	keyScopeID     = attribute.Key("pacer.scope.id")
	keyScopeLabel  = attribute.Key("pacer.scope.label")
	keyLimitKind   = attribute.Key("pacer.limit.kind")
	keyQuotaName   = attribute.Key("pacer.quota.name")
	keyQuotaUnit   = attribute.Key("pacer.quota.unit")
	keyQuotaWindow = attribute.Key("pacer.quota.window")
	keyRule        = attribute.Key("pacer.rule")
	keyOutcome     = attribute.Key("pacer.outcome")
	keyBackstop    = attribute.Key("pacer.backstop")
)

// other stands for every value that gets no label, as in OpenTelemetry's conventions.
const other = "_OTHER"

// The bounds keep each metric below the 2,000 series at which the SDK stops telling any apart.
const (
	maxHosts         = 100
	maxScopeLabels   = 16 // of host and label together
	maxQuotasPerHost = 16
	maxDecisionKinds = 1000 // of rule, outcome and backstop together
)

const (
	maxHostLength = 253 + len(":65535")
	// maxNameLength is shorter than API keys are, in case a server names a quota after one.
	maxNameLength = 31
)

// A roster keeps a value for the first keys that it is asked about. It never
// forgets one, because a metrics backend would not forget its series either.
type roster[K comparable, V any] struct {
	mu     sync.RWMutex
	values map[K]V
}

// get returns key's value, which it creates if there are fewer than size.
func (r *roster[K, V]) get(key K, size int, create func() V) (value V, ok bool) {
	r.mu.RLock()
	value, ok = r.values[key]
	full := len(r.values) >= size
	r.mu.RUnlock()
	if ok || full {
		return value, ok
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if value, ok = r.values[key]; ok || len(r.values) >= size {
		return value, ok
	}
	if r.values == nil {
		r.values = map[K]V{}
	}
	r.values[key] = create()
	return r.values[key], true
}

// plain reports whether s is short, printable ASCII. One invalid byte in a
// label can make an exporter drop its whole batch.
func plain(s string, maxLength int) bool {
	return len(s) <= maxLength && !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}

func nameLabel(name string) string {
	if !plain(name, maxNameLength) {
		return other
	}
	return strings.Clone(name) // it may be a slice of a large header
}

// hostAttributes describes the host of a URL.
func hostAttributes(host string) []attribute.KeyValue {
	if !plain(host, maxHostLength) {
		host = other
	}
	u := url.URL{Host: host}
	if port, err := strconv.Atoi(u.Port()); err == nil {
		return []attribute.KeyValue{semconv.ServerAddress(u.Hostname()), semconv.ServerPort(port)}
	}
	return []attribute.KeyValue{semconv.ServerAddress(u.Hostname())}
}

// A hostLabel is a host as metrics show it, or the scopes of a host that have one label.
type hostLabel struct {
	attributes []attribute.KeyValue
	quotas     roster[quotaLabel, struct{}]
}

type hostLabels struct {
	known    roster[string, *hostLabel]
	labelled roster[labelledHost, *hostLabel]
	rest     hostLabel
}

type labelledHost struct {
	host  *hostLabel
	label string
}

// of returns how metrics show a scope. One whose label finds no room counts as one with none.
func (h *hostLabels) of(host, label string) *hostLabel {
	bare := h.ofHost(host)
	if label == "" {
		return bare
	}
	if labelled, ok := h.labelled.get(labelledHost{bare, label}, maxScopeLabels, func() *hostLabel {
		return &hostLabel{attributes: append(slices.Clip(bare.attributes), keyScopeLabel.String(label))}
	}); ok {
		return labelled
	}
	return bare
}

func (h *hostLabels) ofHost(host string) *hostLabel {
	if !plain(host, maxHostLength) {
		return &h.rest
	}
	host = strings.Clone(strings.ToLower(host)) // it is a slice of a URL, which may hold a credential
	if label, ok := h.known.get(host, maxHosts, func() *hostLabel { return &hostLabel{attributes: hostAttributes(host)} }); ok {
		return label
	}
	return &h.rest
}
