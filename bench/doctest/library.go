package doctest

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
)

// A library holds the packages that blocks may import.
type library struct {
	fset     *token.FileSet
	paths    map[string][]string // by the name that a block uses
	importer types.Importer
}

// unimportable matches private packages, and those that go list makes up for tests.
var unimportable = regexp.MustCompile(`(^|/)(internal|vendor)(/|$)|\.test\]?$`)

// loadLibrary builds the packages with the given names that the module in dir can import.
func loadLibrary(fset *token.FileSet, dir string, names []string) (*library, error) {
	known, err := goList(dir, "Name", "-test", "std", "./...")
	if err != nil {
		return nil, err
	}
	lib := &library{fset: fset, paths: map[string][]string{}}
	wanted := []string{"-export", "errors"} // go list takes no packages to mean the current one
	for importPath, name := range known {
		// The second is the custom for names that clash, as in sdktrace for sdk/trace.
		for _, alias := range []string{name, path.Base(path.Dir(importPath)) + name} {
			if slices.Contains(names, alias) && !unimportable.MatchString(importPath) {
				lib.paths[alias] = append(lib.paths[alias], importPath)
				wanted = append(wanted, importPath)
			}
		}
	}
	exports, err := goList(dir, "Export", wanted...)
	lib.importer = importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	return lib, err
}

// goList returns one field of some packages and of all that they import, by import path.
func goList(dir, field string, args ...string) (map[string]string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list", "-deps", "-f", "{{.ImportPath}}\t{{." + field + "}}"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	fields := map[string]string{}
	for line := range strings.Lines(string(out)) {
		importPath, value, _ := strings.Cut(strings.TrimSpace(line), "\t")
		fields[importPath] = value
	}
	return fields, nil
}
