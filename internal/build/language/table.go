package language

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/yaml"
)

// ConfigMap is the name of the settings that extend the table.
const ConfigMap = "config-runtimes"

//go:embed python node golang java dotnet ruby php
var folders embed.FS

// A Table is the runtimes by name. It must not be changed.
type Table map[string]*Runtime

// Names returns the names in order.
func (t Table) Names() []string { return slices.Sorted(maps.Keys(t)) }

// Builtin returns the runtimes that Rouse brings.
var Builtin = sync.OnceValue(func() Table {
	table := Table{}
	entries, _ := folders.ReadDir(".")
	for _, entry := range entries {
		if err := table.addFolder(entry.Name()); err != nil {
			panic(fmt.Sprintf("the language %s: %v", entry.Name(), err))
		}
	}
	return table
})

// addFolder reads a language.yaml, which maps names to rows. The one row that is like no other has
// the folder's files.
func (t Table) addFolder(folder string) error {
	files := map[string]string{}
	err := fs.WalkDir(folders, folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := folders.ReadFile(path)
		files[strings.TrimPrefix(path, folder+"/")] = string(content)
		return err
	})
	var rows map[string]*Runtime
	if err := errors.Join(err, yaml.UnmarshalStrict([]byte(files["language.yaml"]), &rows)); err != nil {
		return err
	}
	delete(files, "language.yaml")
	for _, row := range rows {
		if row.Like == "" {
			row.Files = files
		}
	}
	return t.add(rows)
}

var validName = regexp.MustCompile(`^[a-z0-9]+([._-][a-z0-9]+)*$`)

// Extend returns the built-in table with the rows of the ConfigMap's data, each a YAML document under
// its name. A row with a built-in name changes the fields that it gives, for that name alone.
func Extend(data map[string]string) (Table, error) {
	table, rows := maps.Clone(Builtin()), map[string]*Runtime{}
	for name, text := range data {
		if name == "_example" {
			continue
		}
		if len(name) > 63 || !validName.MatchString(name) {
			return nil, fmt.Errorf("%q cannot be a runtime's name: use lower-case letters, digits and dots", name)
		}
		row := &Runtime{}
		if err := yaml.UnmarshalStrict([]byte(text), row); err != nil {
			return nil, fmt.Errorf("the runtime %s cannot be read (%w): write its fields as YAML, such as \"image: NAME\"", name, err)
		}
		if rows[name] = row; row.Like == "" && table[name] != nil {
			row.Like = name
		}
	}
	return table, table.add(rows)
}

// add takes each row once the one that it is like has been taken. It empties rows.
func (t Table) add(rows map[string]*Runtime) error {
	for len(rows) > 0 {
		names := slices.Sorted(maps.Keys(rows))
		next := slices.IndexFunc(names, func(name string) bool { return rows[rows[name].Like] == nil || rows[name].Like == name })
		if next < 0 {
			return fmt.Errorf("the runtimes %s are like each other: one must be like a runtime outside them", strings.Join(names, ", "))
		}
		name, row := names[next], rows[names[next]]
		delete(rows, name)
		if row.Like != "" {
			if t[row.Like] == nil {
				return fmt.Errorf("the runtime %s is like %q, which does not exist", name, row.Like)
			}
			row.inherit(t[row.Like], row.Like == name)
		}
		row.Name, row.Title = name, cmp.Or(row.Title, name)
		if err := row.seal(); err != nil {
			return fmt.Errorf("the runtime %s %w", name, err)
		}
		t[name] = row
	}
	return nil
}

// inherit passes on what a name promises only under the same name.
func (r *Runtime) inherit(from *Runtime, sameName bool) {
	if sameName {
		r.Version, r.Retired = cmp.Or(r.Version, from.Version), r.Retired || from.Retired
	}
	r.Title, r.Image, r.Suffix = cmp.Or(r.Title, from.Title), cmp.Or(r.Image, from.Image), cmp.Or(r.Suffix, from.Suffix)
	r.DependencyFile, r.LocalPaths = cmp.Or(r.DependencyFile, from.DependencyFile), cmp.Or(r.LocalPaths, from.LocalPaths)
	r.InstallInputs, r.Installed = listOr(r.InstallInputs, from.InstallInputs), listOr(r.Installed, from.Installed)
	r.Defaults, r.Run = listOr(r.Defaults, from.Defaults), listOr(r.Run, from.Run)
	files := map[string]string{}
	maps.Copy(files, from.Files)
	maps.Copy(files, r.Files)
	r.Files = files
}

// listOr keeps a list that is given as empty, which is how a row does without one.
func listOr(own, inherited []string) []string {
	if own == nil {
		return inherited
	}
	return own
}
