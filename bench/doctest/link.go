package doctest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
)

type link struct {
	line   int
	target string
}

// CheckLinks reports each link to a file or a heading that project does not have.
// It does not follow links to other sites.
func (p Page) CheckLinks(project fs.FS) error {
	var errs []error
	for _, l := range p.links {
		if err := p.follow(project, l.target); err != nil {
			errs = append(errs, fmt.Errorf("%s:%d: link to %s: %w", p.Path, l.line, l.target, err))
		}
	}
	return errors.Join(errs...)
}

func (p Page) follow(project fs.FS, target string) error {
	u, err := url.Parse(target)
	if err != nil || u.IsAbs() {
		return err
	}
	file := p.Path
	if u.Path != "" {
		file = path.Join(path.Dir(p.Path), u.Path)
	}
	if u.Fragment == "" || path.Ext(file) != ".md" {
		_, err := fs.Stat(project, file)
		return err
	}
	page, err := ReadPage(project, file)
	if err == nil && !slices.Contains(page.anchors, u.Fragment) {
		return errors.New("no such heading")
	}
	return err
}
