// Package language is the runtime table, and a folder for each language that Rouse brings.
//
// A runtime is data: the fields of Runtime, and files that a build copies to .rouse/ beside the
// user's code. A folder's language.yaml has the fields, and its other files are the files. These
// scripts, all optional, are run by sh. docs/runtimes.md is their contract:
//
//	find.sh      describes the machine's toolchain; see the package toolchain
//	defaults.sh  puts the default dependencies, its arguments, into .rouse/defaults
//	install.sh   installs from the dependency file, into the folders that Installed lists
//	compile.sh   compiles or checks the code, on every build
//	start.sh     runs a program that has no handler, or else its arguments
package language

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Folder is where a runtime's files are, beside the user's code.
const Folder = ".rouse"

// The scripts of a runtime.
const (
	Find     = "find.sh"
	Defaults = "defaults.sh"
	Install  = "install.sh"
	Compile  = "compile.sh"
	Start    = "start.sh"
)

// A Runtime is one row of the table. It must not be changed.
type Runtime struct {
	Name string `json:"-"`
	// Like names the runtime whose fields and files stand in for those that are left out.
	Like string `json:"like,omitempty"`
	// Title is the language's name in a sentence.
	Title string `json:"title,omitempty"`
	// Version is what the name promises, such as 3.8. A toolchain of another version gets a warning.
	Version string `json:"version,omitempty"`
	Retired bool   `json:"retired,omitempty"`
	// Image has the toolchain and sh. It is used where the machine has no toolchain.
	Image string `json:"image,omitempty"`
	// Suffix ends the name of a source that is a single file.
	Suffix string `json:"suffix,omitempty"`

	// DependencyFile gets a Function's deps.
	DependencyFile string `json:"dependencyFile,omitempty"`
	// InstallInputs are the other files or folders that decide what is installed, such as a lock file.
	InstallInputs []string `json:"installInputs,omitempty"`
	// LocalPaths is a regular expression that finds, in those files, more paths of the source that the
	// install reads. The first group that is not empty is the path; a match with none means all of it.
	LocalPaths string `json:"localPaths,omitempty"`
	// Installed are the files or folders that install.sh makes. A build with the same inputs gets them
	// back without running it.
	Installed []string `json:"installed,omitempty"`
	// Defaults are the arguments of defaults.sh, which does not run without any.
	Defaults []string `json:"defaults,omitempty"`

	// Run serves a handler. It starts in the code's folder.
	Run []string `json:"run,omitempty"`
	// Files go into Folder, by path.
	Files map[string]string `json:"files,omitempty"`

	digest string
}

// Has reports whether the runtime has a script.
func (r *Runtime) Has(script string) bool { return r.Files[script] != "" }

// Reach returns a script, and the files that it names or that those name: all that can change what it does.
func (r *Runtime) Reach(script string) map[string]string {
	reached := map[string]string{script: r.Files[script]}
	for queue := []string{script}; len(queue) > 0; queue = queue[1:] {
		for name, text := range r.Files {
			if _, seen := reached[name]; !seen && strings.Contains(reached[queue[0]], filepath.Base(name)) {
				reached[name], queue = text, append(queue, name)
			}
		}
	}
	return reached
}

// Digest changes with every field and file.
func (r *Runtime) Digest() string { return r.digest }

// Fits reports whether a toolchain's version is the one that the name promises, if any.
func (r *Runtime) Fits(version string) bool {
	return r.Version == "" || version == "" || strings.HasPrefix(version+".", r.Version+".")
}

// seal checks a runtime whose fields are all in place.
func (r *Runtime) seal() error {
	if r.Image == "" && !r.Has(Find) {
		return errors.New("needs an image, or a find.sh among its files")
	}
	if _, err := regexp.Compile(r.LocalPaths); err != nil {
		return fmt.Errorf("has localPaths that do not parse: %w", err)
	}
	paths := slices.Concat(r.InstallInputs, r.Installed, []string{cmp.Or(r.DependencyFile, "none"), "module" + r.Suffix})
	for path := range r.Files {
		paths = append(paths, path)
	}
	for _, path := range paths {
		if !filepath.IsLocal(path) || path != filepath.Clean(path) || path == "." {
			return fmt.Errorf("names the path %q, which must be relative and plain", path)
		}
	}
	text, err := json.Marshal(r)
	sum := sha256.Sum256(text)
	r.digest = hex.EncodeToString(sum[:])
	return err
}
