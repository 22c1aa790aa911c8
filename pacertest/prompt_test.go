package pacertest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzReadPrompt(f *testing.F) {
	f.Add(`{"system":[{"text":"a","cache_control":{}}],"messages":[{"source":{"type":"base64","data":"AA"}}],"max_tokens":5}`)
	f.Add(`{"prompt_cache_key":"k","input":["data:image/png;base64,AA","\u00e9"]}`)
	f.Add("{\"prompt_cache_key\":1,\"input\":\"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\"}")
	f.Fuzz(func(t *testing.T, body string) {
		p := readPrompt([]byte(body), "")
		require.GreaterOrEqual(t, p.input, 0)
		require.Positive(t, p.output())
		for _, prefix := range p.prefixes {
			require.LessOrEqual(t, prefix.tokens, p.input)
		}
	})
}
