package rulesfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Aliases let a small file stand for a huge one. These bound what it may stand for.
const (
	aliasGrowth   = 8
	minBudget     = 1 << 20
	nodeCost      = 4 // about the least text that a node takes, with its punctuation
	maxMergeDepth = 16
)

// What is made of a rule is far larger than its text. maxPart bounds a caller, and
// all of the file but its callers, with each value counted as partNodeCost more than its length.
const maxPart, partNodeCost = 2 << 20, 16

// A document is the state of one reading. It keeps the first error, after which
// its nodes have no children, so that readers need not check at each step.
type document struct {
	err    *lineError
	budget int // the bytes that may still be read
	part   int // the same, within maxPart
}

func (d *document) fail(err *lineError) {
	if d.err == nil {
		d.err = err
	}
}

// A node is a YAML value, with the name that messages call it by.
type node struct {
	*yaml.Node
	name     string
	nameLine int
	secret   bool // a misplaced API key could be the name of a field below it
	doc      *document
}

func (n node) failf(format string, args ...any) {
	n.doc.fail(&lineError{n.Line, fmt.Sprintf(format, args...)})
}

func (n node) failNamef(format string, args ...any) {
	n.doc.fail(&lineError{n.nameLine, fmt.Sprintf(format, args...)})
}

func (n node) child(value *yaml.Node, name string) node {
	n.nameLine = value.Line
	if value.Kind == yaml.AliasNode {
		value = value.Alias
	}
	n.Node, n.name = value, name
	if n.doc.budget -= nodeCost + len(value.Value); n.doc.budget < 0 {
		n.failNamef("aliases make the file more than %d times as large", aliasGrowth)
	}
	if n.doc.part -= partNodeCost + len(value.Value); n.doc.part < 0 {
		n.failNamef("this is too much: one caller, or all but the callers, can take about %d MiB with aliases written out", maxPart>>20)
	}
	if value.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(value.ShortTag(), "!!") {
		n.failf("tags are not supported: put quotes around text that begins with !")
	}
	return n
}

func (n node) empty() bool {
	return n.Kind == 0 || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// items returns the values of a list. A single value is a list of one.
func (n node) items() []node {
	switch {
	case n.doc.err != nil || n.empty():
		return nil
	case n.Kind != yaml.SequenceNode:
		return []node{n}
	}
	items := make([]node, 0, len(n.Content))
	for _, value := range n.Content {
		if items = append(items, n.child(value, n.name)); n.doc.err != nil {
			return nil
		}
	}
	return items
}

// entries returns the values of a mapping, each named by its key. Two keys are
// the same if they fold to the same text.
func (n node) entries(fold func(string) string) []node { return n.mergedEntries(fold, 0) }

func (n node) mergedEntries(fold func(string) string, depth int) (entries []node) {
	switch {
	case depth > maxMergeDepth:
		n.failf("<< merges a mapping into itself, or nests too deeply")
	case !n.empty() && n.Kind != yaml.MappingNode:
		n.failf(`%s must hold "name: value" pairs, with a space after each colon`, n.name)
	}
	var merged []node
	lines := map[string]int{}
	for i := 0; i+1 < len(n.Content) && n.doc.err == nil; i += 2 {
		key := n.child(n.Content[i], "a field's name")
		entry := n.child(n.Content[i+1], key.text())
		entry.nameLine = key.nameLine
		if first, repeated := lines[fold(entry.name)]; repeated {
			entry.failNamef("%s is given twice: see line %d", entry.quotedName(), first)
		}
		lines[fold(entry.name)] = entry.nameLine
		if key.ShortTag() != "!!merge" {
			entries = append(entries, entry)
			continue
		}
		for _, source := range entry.items() {
			merged = append(merged, source.mergedEntries(fold, depth+1)...)
		}
	}
	for _, entry := range merged {
		if _, overridden := lines[fold(entry.name)]; !overridden {
			entries, lines[fold(entry.name)] = append(entries, entry), entry.nameLine
		}
	}
	return entries
}

func (n node) quotedName() string {
	if n.secret {
		return "this field"
	}
	return fmt.Sprintf("%q", n.name)
}

// readers say what to do with each field that a mapping may have.
type readers map[string]func(node)

// fields reads a mapping, and returns the fields it has by their names in readers.
func (n node) fields(known readers) map[string]node {
	names, found := slices.Sorted(maps.Keys(known)), map[string]node{}
	for _, field := range n.entries(foldName) {
		folded := foldName(field.name)
		i := slices.IndexFunc(names, func(name string) bool { return foldName(name) == folded })
		if i < 0 {
			field.failNamef("%s is not known in %s: use %s", field.quotedName(), n.name, strings.Join(names, ", "))
			break
		}
		field.name = names[i]
		found[field.name] = field
		known[field.name](field)
	}
	return found
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// foldName makes max_delay, max-delay, maxDelay and "Max Delay" one name.
func foldName(name string) string { return separators.Replace(strings.ToLower(name)) }
