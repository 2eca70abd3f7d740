package schemagen

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// source is what reflection cannot tell about a package.
type source struct {
	docs   map[string]string  // by "Type" and "Type.Field"
	values map[string][]value // by type, in the order declared
}

// value is a string constant.
type value struct{ text, doc string }

func readSource(dir string) (*source, error) {
	// One fixed platform, so that every machine generates the same text.
	platform := build.Default
	platform.GOOS, platform.GOARCH, platform.CgoEnabled = "linux", "amd64", false
	pkg, err := platform.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range pkg.GoFiles {
		file, err := parser.ParseFile(fset, filepath.Join(dir, name), nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	// Imports are not loaded, so errors are expected; local constants still get their values.
	info := &types.Info{Defs: map[*ast.Ident]types.Object{}}
	config := types.Config{IgnoreFuncBodies: true, Error: func(error) {}}
	_, _ = config.Check(pkg.Name, fset, files, info)

	src := &source{docs: map[string]string{}, values: map[string][]value{}}
	for _, file := range files {
		for _, decl := range file.Decls {
			group, ok := decl.(*ast.GenDecl)
			if !ok {
				continue
			}
			var shared *ast.CommentGroup
			if !group.Lparen.IsValid() {
				shared = group.Doc
			}
			for _, spec := range group.Specs {
				switch spec := spec.(type) {
				case *ast.TypeSpec:
					src.addType(spec, prose(spec.Doc, shared, spec.Comment))
				case *ast.ValueSpec:
					if err := src.addConstants(spec, info, prose(spec.Doc, shared, spec.Comment)); err != nil {
						return nil, err
					}
				}
			}
		}
	}
	return src, nil
}

func (s *source) addType(spec *ast.TypeSpec, doc string) {
	s.docs[spec.Name.Name] = doc
	if st, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range st.Fields.List {
			for _, name := range field.Names {
				s.docs[spec.Name.Name+"."+name.Name] = prose(field.Doc, field.Comment)
			}
		}
	}
}

func (s *source) addConstants(spec *ast.ValueSpec, info *types.Info, doc string) error {
	for _, name := range spec.Names {
		c, ok := info.Defs[name].(*types.Const)
		if !ok {
			continue
		}
		named, ok := types.Unalias(c.Type()).(*types.Named)
		if !ok || !types.Identical(named.Underlying(), types.Typ[types.String]) {
			continue
		}
		if c.Val().Kind() != constant.String {
			return fmt.Errorf("constant %s depends on another package: give it a literal value", name)
		}
		typ, text := named.Obj().Name(), constant.StringVal(c.Val())
		if !slices.ContainsFunc(s.values[typ], func(v value) bool { return v.text == text }) {
			s.values[typ] = append(s.values[typ], value{text, strings.TrimPrefix(doc, name.Name+" ")})
		}
	}
	return nil
}

var docLink = regexp.MustCompile(`\B\[((?:[a-z]+\.)?[A-Z][\w.]*)\]`)

// prose returns the first comment that there is, as one line without doc links.
func prose(comments ...*ast.CommentGroup) string {
	return docLink.ReplaceAllString(strings.Join(strings.Fields(cmp.Or(comments...).Text()), " "), "$1")
}
