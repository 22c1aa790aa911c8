package rulesfile

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// A parsed value takes some 200 bytes, however short its text, and the parser has
// no limit of its own. These keep any file well within a process of 512 MiB.
const (
	// maxValues has room for 100,000 callers in any style, as countValues counts them.
	maxValues = 1_350_000
	// fewValues are harmless, even if the parser holds them all in its queue.
	fewValues = 100_000

	// The parser queues all of a collection in brackets that might turn out to be a
	// key, which takes five times the memory. These bound one in a large file.
	maxQueuedSize  = 64 << 10
	maxQueuedDepth = 16
)

var (
	byteOrderMark = []byte("\ufeff")
	// tagDirective would be copied into each value that uses it.
	tagDirective = regexp.MustCompile(`(?:^|[\r\n\x{85}\x{2028}\x{2029}\x{feff}\x{fffd}])%TAG`)
)

// markStart tells the parser that a file in braces, as JSON is, is not a key.
// All but the brace stays on its line.
func markStart(data []byte) []byte {
	space, rest, found := bytes.Cut(bytes.TrimPrefix(data, byteOrderMark), []byte("{"))
	if !found || len(bytes.Trim(space, " \r\n")) > 0 {
		return data
	}
	return slices.Concat([]byte("--- {"), space, rest)
}

// checkSize refuses a file that would take too much memory to parse.
func checkSize(data []byte) *lineError {
	if bytes.IndexByte(data, 0) >= 0 {
		data = bytes.ReplaceAll(data, []byte{0}, nil) // enough of UTF-16 to find its punctuation
	}
	if bytes.Contains(data, []byte("%TAG")) {
		if at := tagDirective.FindIndex(data); at != nil {
			return &lineError{lineAt(data, at[1]), "tags are not supported"}
		}
	}
	values, end := countValues(data)
	if values > maxValues {
		return &lineError{lineAt(data, end), "the file has too many values and comments: there is room for about 100,000 callers"}
	}
	for i := 0; values > fewValues && i < len(data); i++ {
		if (data[i] == '[' || data[i] == '{') && !followsName(data[:i]) && !closesSoon(data[i:]) {
			return &lineError{lineAt(data, i), fmt.Sprintf(
				"in a file this large, a bracket must follow its field's name on the same line, or close within %d KiB", maxQueuedSize>>10)}
		}
	}
	return nil
}

func lineAt(data []byte, offset int) int {
	return 1 + bytes.Count(data[:min(offset, len(data))], []byte("\n"))
}

// countValues adds up the most values that each punctuation mark can begin. It
// stops at the end, or past maxValues.
func countValues(data []byte) (values, end int) {
	inWord := func(i int) bool { return 0 <= i && i < len(data) && isWord(data[i]) }
	var hasKey bool // one has been counted for the entry that is being read
	for ; end < len(data) && values <= maxValues; end++ {
		switch c := data[end]; {
		case c == ',' || c == '{':
			values, hasKey = values+2, true
		case c == ':' && inWord(end-1) && inWord(end+1):
		case c == ':' && hasKey:
			values, hasKey = values+1, false
		case c == ':' || c == '?' || c == '-' && !inWord(end+1):
			values += 2
		case c == '[' || c == '&':
			values++
		case c == '#':
			values += 3 // what the parser keeps of a comment
		}
	}
	return values, end
}

func isWord(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// followsName reports whether before ends in a name and its colon, or in the mark
// that starts a document. No key can begin there.
func followsName(before []byte) bool {
	before = bytes.TrimRight(before, " ")
	if name, ok := bytes.CutSuffix(before, []byte(":")); ok {
		name = bytes.TrimRight(name, ` "'`)
		return len(name) > 0 && isWord(name[len(name)-1])
	}
	return len(before) == 3 && string(before) == "---" // or the race detector reads all of it
}

// closesSoon reports whether the bracket that text begins with is sure to close
// within the bounds. Brackets in quotes and comments do not count.
func closesSoon(text []byte) bool {
	text = text[:min(len(text), maxQueuedSize)]
	for i, depth := 0, 0; i < len(text) && depth <= maxQueuedDepth; i++ {
		switch c := text[i]; {
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			if depth--; depth == 0 {
				return true
			}
		case c != '"' && c != '\'' && c != '#' && c != '!' || isWord(text[i-1]):
		case c == '#' && text[i-1] <= ' ':
			i = skipTo(text, i, '\n')
		case c != '#' && c != '!' && beginsValue(text[:i]):
			i = skipTo(text, i, c)
		default:
			return false // it takes a parser to tell what follows
		}
	}
	return false
}

func beginsValue(before []byte) bool {
	text := bytes.TrimSpace(before)
	if text[len(text)-1] == ':' {
		return len(text) < len(before) || text[len(text)-2] == '"'
	}
	return bytes.ContainsAny(text[len(text)-1:], "[{,'") // the last for the doubled quote in 'it''s'
}

// skipTo returns the place of the first end after from.
func skipTo(text []byte, from int, end byte) int {
	for from++; from < len(text) && text[from] != end; from++ {
		if end == '"' && text[from] == '\\' {
			from++
		}
	}
	return from
}
