// Package doctest checks the manual: that its Go blocks compile, and that its
// relative links lead somewhere. Each error begins with the page and the line.
package doctest

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// A Page is what there is to check in a Markdown file.
type Page struct {
	Path    string
	Blocks  []Block
	links   []link
	anchors []string
}

// A Block is Go code with its imports left out: either top-level declarations
// or a run of statements.
type Block struct {
	Page string
	Line int // of the first line of code
	Code string
}

// Manual reads the pages at the top of the project, in docs and in examples.
func Manual(project fs.FS) ([]Page, error) {
	var pages []Page
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md"} {
		paths, err := fs.Glob(project, pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			page, err := ReadPage(project, path)
			if err != nil {
				return nil, err
			}
			pages = append(pages, page)
		}
	}
	return pages, nil
}

// ReadPage reads one page.
func ReadPage(project fs.FS, path string) (Page, error) {
	source, err := fs.ReadFile(project, path)
	if err != nil {
		return Page{}, err
	}
	line := func(n ast.Node) int { return 1 + bytes.Count(source[:n.Pos()], []byte("\n")) }

	page := Page{Path: path}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err = ast.Walk(document, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.FencedCodeBlock:
			if slices.Contains([]string{"go", "golang"}, strings.ToLower(string(n.Language(source)))) {
				page.Blocks = append(page.Blocks, Block{path, line(n) + 1, string(n.Lines().Value(source))})
			}
		case *ast.Link:
			page.links = append(page.links, link{line(n), string(n.Destination)})
		case *ast.Image:
			page.links = append(page.links, link{line(n), string(n.Destination)})
		case *ast.Heading:
			page.anchors = append(page.anchors, anchor(string(n.Lines().Value(source))))
		}
		return ast.WalkContinue, nil
	})
	return page, err
}

// anchor returns the fragment that GitHub gives a heading.
func anchor(heading string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-' || r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, heading)
}
