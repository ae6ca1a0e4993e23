// Type-checks each named file with its package, for bench_names.py. A file named zzN_name.go
// stands in for name.go. Arguments: --, the module's folder, and the files.
package main

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	positions    = token.NewFileSet()
	standard     = importer.ForCompiler(positions, "source", nil)
	standIn      = regexp.MustCompile(`^zz\d+_`)
	root, module string
)

type packages map[string]*types.Package

func (known packages) Import(path string) (*types.Package, error) {
	if !strings.HasPrefix(path+"/", module+"/") {
		if strings.Contains(path, ".") {
			return nil, os.ErrNotExist
		}
		return standard.Import(path)
	}
	if known[path] == nil {
		known[path] = check(known, path, filepath.Join(root, path[len(module):]), "")
	}
	return known[path], nil
}

func check(known packages, path, folder, own string) *types.Package {
	var files []*ast.File
	if own != "" {
		file, _ := parser.ParseFile(positions, own, nil, parser.AllErrors)
		files = append(files, file)
	}
	names, _ := filepath.Glob(filepath.Join(folder, "*.go"))
	for _, name := range names {
		base := filepath.Base(name)
		isBuilt, _ := build.Default.MatchFile(folder, base)
		isOwn := base == standIn.ReplaceAllString(filepath.Base(own), "")
		isTest := strings.HasSuffix(base, "_test.go") && !strings.HasSuffix(own, "_test.go")
		if isBuilt && !isOwn && !isTest && !standIn.MatchString(base) {
			file, _ := parser.ParseFile(positions, name, nil, 0)
			if len(files) == 0 || file.Name.Name == files[0].Name.Name {
				files = append(files, file)
			}
		}
	}
	report := func(err error) {
		if own != "" && strings.HasPrefix(err.Error(), own) {
			fmt.Println(err)
		}
	}
	checked, _ := (&types.Config{Importer: known, Error: report}).Check(path, positions, files, nil)
	return checked
}

func main() {
	root = os.Args[2]
	manifest, _ := os.ReadFile(filepath.Join(root, "go.mod"))
	module = string(regexp.MustCompile(`module (\S+)`).FindSubmatch(manifest)[1])
	known := packages{}
	for _, file := range os.Args[3:] {
		check(known, "own", filepath.Dir(file), file)
	}
}
