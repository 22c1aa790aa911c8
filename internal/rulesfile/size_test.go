package rulesfile

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

func TestThereIsRoomForAHundredThousandCallers(t *testing.T) {
	for _, style := range [][3]string{
		{oneRule + "callers:\n", "  - name: customer-%d # a note\n    tier: pro\n    keys:\n      - sha256:%064d\n", ""},
		{oneRule + "callers:\n", "  - {name: 'O''Neill %d', tier: pro, keys: [sha256:%064d]}\n", ""},
		{"\ufeff\n" + `{"version": 1, "callers": [`, `{"name":"\"}%d","tier":"pro","keys":["sha256:%064d"]},` + "\n", "]}"},
	} {
		text := style[0] + strings.Repeat(fmt.Sprintf(style[1], 100_000, 1), 100_000) + style[2]
		assert.Less(t, len(text), maxSize)
		assert.Nil(t, checkSize(markStart([]byte(text))), style[1])
	}
}

func TestAFileThatWouldTakeTooMuchMemoryIsRefused(t *testing.T) {
	many := strings.Repeat
	for text, want := range map[string]string{
		"{" + many("a,", 2e6) + "}":                                           "too many values",
		many("- #\n", 1e6):                                                    "too many values",
		"a:\n- [" + many("a,", 1e5) + "]":                                     "line 2: in a file this large",
		"a: [[" + many(`"]",`, 1e5) + "]]":                                    "in a file this large",
		"a: [[" + many(`b "c, "]",`, 1e5) + "]]":                              "in a file this large",
		"%TAG ! tag:long\n---\n" + oneRule:                                    "tags are not supported",
		oneRule + "    match: [" + many("/a,", 3e5) + "]":                     "this is too much",
		oneRule + "    match: " + many("/a", 1e5):                             "match is longer than",
		"version: 1\nrules: {limit: 1/s, name: " + many("n", maxName+1) + "}": "name is longer than",
	} {
		_, err := parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func countNodes(n *yaml.Node) int {
	count := 1
	for _, child := range n.Content {
		count += countNodes(child)
	}
	return count
}

// FuzzCountValues holds that the parser never makes more values than were counted.
func FuzzCountValues(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.yaml")
	require.NoError(f, err)
	for _, seed := range []string{string(sample), "{a,b,c}", "[a: ,b: ,? c]", "- - - a\n-\n-", `{"a":1,"b":[{},{c}]}`, "? 0: ", "? ? a\n: b:\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		closesSoon(append([]byte("["), data...)) // must not panic
		var document yaml.Node
		if values, _ := countValues(data); yaml.Load(data, &document) == nil {
			require.LessOrEqual(t, countNodes(&document), values+2) // the document, and its root
		}
	})
}
