package pacertest

import (
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// bytesPerToken is the providers' rule of thumb for English.
	bytesPerToken = 4
	// imageTokens is what OpenAI takes for an image, whatever its size in bytes.
	imageTokens = 765
	// usualOutput is written for a request that sets no maximum.
	usualOutput = 100
	// cacheLife is how long a prefix stays cached after it was last used.
	cacheLife = 5 * time.Minute
)

// A prompt is what a model's API makes of a request's body.
type prompt struct {
	model     string
	stream    bool
	input     int // in tokens, if nothing is cached
	maxOutput int
	prefixes  []prefix // those that it asks to have cached, shortest first
}

// A prefix is a start of a prompt.
type prefix struct {
	digest uint64
	tokens int
}

// output is how many tokens the model writes.
func (p prompt) output() int {
	if p.maxOutput == 0 {
		return usualOutput
	}
	return (p.maxOutput + 1) / 2
}

// readPrompt prices any body. What is not JSON is all text, and asks for no output.
func readPrompt(body []byte, credential string) prompt {
	var asked struct {
		Model      string
		Stream     bool
		Max        int32 `json:"max_tokens"`
		Completion int32 `json:"max_completion_tokens"`
		Output     int32 `json:"max_output_tokens"`
	}
	var fields map[string]any
	_, _ = json.Unmarshal(body, &asked), json.Unmarshal(body, &fields)

	var s scan
	s.digest.SetSeed(prefixSeed)
	_, _ = s.digest.WriteString(credential + "\n" + asked.Model) // a hash never fails
	cacheAll := fields["prompt_cache_key"] != nil || fields["cache_control"] != nil
	for _, name := range []string{"tools", "system", "instructions", "messages", "input"} {
		parts, isList := fields[name].([]any)
		if !isList {
			parts = []any{fields[name]}
		}
		for _, part := range parts {
			if s.read(part); cacheAll {
				s.mark()
			}
		}
		delete(fields, name)
	}
	p := prompt{
		model: asked.Model, stream: asked.Stream, prefixes: s.prefixes,
		maxOutput: int(max(asked.Max, asked.Completion, asked.Output, 0)),
	}
	s.read(fields)                                        // for images elsewhere
	textBytes := max(len(body)-s.imageBytes, s.textBytes) // bad UTF-8 grows as it is decoded
	p.input = (textBytes+bytesPerToken-1)/bytesPerToken + s.images*imageTokens
	return p
}

var prefixSeed = maphash.MakeSeed()

// A scan goes through a prompt in the order in which a model reads it.
type scan struct {
	textBytes, imageBytes, images int
	digest                        maphash.Hash
	prefixes                      []prefix
}

func (s *scan) read(value any) {
	switch value := value.(type) {
	case string:
		s.add(value, strings.HasPrefix(value, "data:image/"))
	case []any:
		for _, item := range value {
			s.read(item)
		}
	case map[string]any:
		if data, ok := value["data"].(string); ok && value["type"] == "base64" {
			s.add(data, true)
			return
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			s.read(value[name])
		}
		if value["cache_control"] != nil {
			s.mark()
		}
	}
}

func (s *scan) add(content string, image bool) {
	_, _ = s.digest.WriteString(content) // a hash never fails
	if image {
		s.images++
		s.imageBytes += len(content)
	} else {
		s.textBytes += len(content)
	}
}

// mark ends a prefix here.
func (s *scan) mark() {
	s.prefixes = append(s.prefixes, prefix{s.digest.Sum64(), s.textBytes/bytesPerToken + s.images*imageTokens})
}

// A promptCache remembers the prefixes of admitted prompts.
type promptCache struct {
	mu    sync.Mutex
	used  map[uint64]time.Time
	swept time.Time
}

// longest returns the tokens of the longest prefix that is cached.
func (c *promptCache) longest(prefixes []prefix) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(prefixes) {
		if time.Since(c.used[p.digest]) < cacheLife {
			return p.tokens
		}
	}
	return 0
}

func (c *promptCache) keep(prefixes []prefix) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Sub(c.swept) > cacheLife {
		maps.DeleteFunc(c.used, func(_ uint64, used time.Time) bool { return now.Sub(used) >= cacheLife })
		c.swept = now
	}
	for _, p := range prefixes {
		c.used[p.digest] = now
	}
}
