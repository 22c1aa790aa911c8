package rulesfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// readYAML returns the root of data's one document.
func readYAML(data []byte) node {
	root := node{
		Node: &yaml.Node{Line: 1},
		name: "the file",
		doc:  &document{budget: aliasGrowth*len(data) + minBudget, part: maxPart},
	}
	data = markStart(data)
	if err := checkSize(data); err != nil {
		root.doc.fail(err)
		return root
	}
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil {
			break
		}
		switch content := root.child(document.Content[0], root.name); {
		case content.empty(): // as after a closing ---
		case root.empty():
			root = content
		default:
			content.failf("a second YAML document begins here: remove the --- above it")
		}
	}
	if bad, ok := errors.AsType[*yaml.LoadError](err); ok {
		root.doc.fail(syntaxError(bad, data))
	} else if !errors.Is(err, io.EOF) {
		root.failf("%v", err)
	}
	return root
}

func syntaxError(err *yaml.LoadError, data []byte) *lineError {
	if err.Stage == yaml.ReaderStage { // which counts bytes, not lines
		return &lineError{lineAt(data, err.Mark.Index), err.Message + ": save the file as UTF-8 text"}
	}
	if pasted := pasteError(data, err.Mark.Line); pasted != nil {
		return pasted
	}
	line, cause := err.Mark.Line, err.Message
	switch {
	case strings.Contains(cause, "anchor"): // the message would quote what may be a key
		cause = "this * refers to no anchor: put quotes around text that begins with *"
	case strings.Contains(cause, "cannot start any token"), strings.Contains(cause, "tab character"):
		cause += ": indent with spaces, not tabs, and put quotes around text that begins with a sign"
	case strings.Contains(err.ContextMsg, "flow"):
		line, cause = err.ContextMark.Line, cause+": close the bracket, and put quotes around any {wildcard} pattern in it"
	case strings.Contains(err.ContextMsg, "simple key"), strings.Contains(err.ContextMsg, "quoted"):
		line, cause = err.ContextMark.Line, cause+" "+err.ContextMsg // the mark is where the search gave up
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += ": check the indentation of this line and the one before, and put quotes around text that has a colon and a space"
	case strings.Contains(err.ContextMsg, "block"), strings.Contains(cause, "not allowed in this context"):
		cause += ": check the indentation of this line and the one before"
	}
	return &lineError{max(line, 1), "not valid YAML: " + cause}
}

// pasteError looks, up to the line where parsing stopped, for what is left by copying from a web page.
func pasteError(data []byte, stopped int) *lineError {
	number := 0
	for line := range bytes.Lines(data) {
		switch number++; {
		case number > stopped:
			return nil
		case bytes.HasPrefix(line, []byte("```")):
			return &lineError{number, "remove the ``` lines around the text"}
		case noBreakSpace.Match(line):
			return &lineError{number, "this line has a no-break space: retype its spaces"}
		}
	}
	return nil
}

// noBreakSpace finds one where YAML needs a real space.
var noBreakSpace = regexp.MustCompile(`^([ -]*|[^#:]*:)\x{a0}`)
