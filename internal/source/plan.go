package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// A Plan is how a source is run. With no handler it is a whole program.
type Plan struct {
	Runtime functions.Runtime
	Handler string
	// OwnDeps says that the source holds the runtime's dependency file.
	OwnDeps bool
}

// Hints are what is known besides the source.
type Hints struct {
	Runtimes []functions.Runtime
	// Runtime and Handler are the user's choice. Handler may lack its module, and is empty for a whole program.
	Runtime string
	Handler *string
	// Stored is the function that the source replaces. Its choices stand while they fit.
	Stored functions.FunctionSpec
}

// Plan works out the runtime and the handler, or says what it found and what to pass.
func (s *Source) Plan(h Hints) (p Plan, err error) {
	files, err := s.top()
	if err != nil {
		return p, err
	}
	_, isOCI := files["oci-layout"]
	if _, isDocker := files["repositories"]; isOCI || isDocker && len(files) <= 3 {
		return p, fmt.Errorf("%s holds an image; send it with `rouse image load`, and deploy the name that this prints", s.Name)
	}
	if p.Runtime, err = s.runtime(files, h); err != nil {
		return p, err
	}
	_, p.OwnDeps = files[p.Runtime.DependencyFile]
	if h.Handler != nil && (*h.Handler == "" || strings.Contains(*h.Handler, ".")) {
		p.Handler = *h.Handler
		return p, nil
	}
	if stored, _ := named(h.Runtimes, h.Stored.Runtime); stored.Suffix != p.Runtime.Suffix {
		h.Stored = functions.FunctionSpec{}
	}
	p.Handler, err = s.handler(files, p.Runtime.Suffix, h)
	return p, err
}

func named(table []functions.Runtime, name string) (functions.Runtime, bool) {
	if i := slices.IndexFunc(table, func(r functions.Runtime) bool { return r.Name == name }); i >= 0 {
		return table[i], true
	}
	return functions.Runtime{}, false
}

func (s *Source) runtime(files top, h Hints) (functions.Runtime, error) {
	plain := map[string]functions.Runtime{} // one for each suffix
	for _, r := range h.Runtimes {
		if _, taken := plain[r.Suffix]; r.Plain && (!taken || r.Name == languages[r.Suffix].runtime) {
			plain[r.Suffix] = r
		}
	}
	var all, signs []string
	var possible, likely []functions.Runtime
	for _, r := range slices.SortedFunc(maps.Values(plain), func(a, b functions.Runtime) int { return cmp.Compare(a.Name, b.Name) }) {
		all = append(all, r.Name)
		found := files.code(r.Suffix)
		found = found[:min(len(found), 1)]
		if _, has := files[r.DependencyFile]; has && s.Packing != "" {
			found = append(found, r.DependencyFile)
		}
		if len(found) > 0 {
			possible, signs = append(possible, r), append(signs, fmt.Sprintf("%s (%s)", r.Name, strings.Join(found, ", ")))
		}
		if len(found) > 1 {
			likely = append(likely, r)
		}
	}
	chosen, known := named(h.Runtimes, cmp.Or(h.Runtime, h.Stored.Runtime))
	fits := len(possible) == 0 || slices.ContainsFunc(possible, func(r functions.Runtime) bool { return r.Suffix == chosen.Suffix })
	choices := strings.Join(all, ", ")
	switch {
	case known && (h.Runtime != "" || fits):
		return chosen, nil
	case h.Runtime != "":
		return chosen, fmt.Errorf("the server has no runtime %q; give --runtime one of %s, or a name that `rouse get-server-config` lists", h.Runtime, choices)
	case len(likely) == 1:
		return likely[0], nil
	case len(possible) == 1:
		return possible[0], nil
	case len(possible) > 1:
		return chosen, fmt.Errorf("%s could be %s; choose with --runtime", s.Name, strings.Join(signs, " or "))
	case s.Packing == "":
		return chosen, fmt.Errorf("the suffix of %s names no runtime; give --runtime one of %s", s.Name, choices)
	case strings.HasSuffix(s.Name, ".tar"):
		choices += ". If it is an image, push it to a registry or use `rouse image load`, and deploy its name"
	}
	return chosen, fmt.Errorf("%s has no code or dependency file at its top level; put the code there and not in a subfolder, or give --runtime one of %s", s.Name, choices)
}

// code returns the names of the files with a suffix, in order.
func (t top) code(suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(name string) bool { return suffixOf(name) != suffix })
}

var (
	// A module's file has one dot, as a handler does.
	notAModule   = regexp.MustCompile(`^test_|_(test|spec)\.|^conftest\.|\..*\.`)
	usualModule  = regexp.MustCompile(`(?i)^(main|index|handler|app|function)\.`)
	mainPackage  = regexp.MustCompile(`(?m)^package\s+main\b`)
	mainFunction = regexp.MustCompile(`(?m)^func\s+main\s*\(`)
	readsPort    = regexp.MustCompile(`["'.]PORT\b|\{[^{}]*\bPORT\b[^{}]*\}\s*=\s*process\.env`)
)

func (s *Source) handler(files top, suffix string, h Hints) (string, error) {
	code := []string{s.Name}
	if s.Packing != "" {
		code = slices.DeleteFunc(files.code(suffix), notAModule.MatchString)
	}
	var found []candidate
	for _, file := range code {
		found = append(found, languages[suffix].candidates(file, files[file])...)
	}
	anyFile := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(code, func(file string) bool { return pattern.MatchString(files[file]) })
	}
	wanted := "handler"
	if h.Handler != nil {
		wanted = *h.Handler
		found = slices.DeleteFunc(found, func(c candidate) bool { return c.name != wanted })
	} else if kept := s.kept(files, code, found, h.Stored.Handler); kept != "" {
		return kept, nil
	}
	best := anyFunction
	for _, c := range found {
		best = max(best, c.likeness)
	}
	found = slices.DeleteFunc(found, func(c candidate) bool { return c.likeness < best })

	wasProgram := h.Stored.Runtime != "" && h.Stored.Handler == ""
	isProgram := len(code) == 0 || files.startsItself(suffix) ||
		suffix == ".go" && anyFile(mainPackage) && (len(found) == 0 || anyFile(mainFunction)) ||
		slices.Contains(code, "index.php") && len(found) == 0 ||
		anyFile(readsPort) && (best < takesEvent || wasProgram) || wasProgram && best < takesEvent
	usual := slices.IndexFunc(code, usualModule.MatchString)
	switch {
	case h.Handler == nil && isProgram:
		return "", nil
	case len(found) == 1:
		return found[0].String(), nil
	case len(found) > 1 && (best > anyFunction || h.Handler != nil):
		return "", fmt.Errorf("%s has several handlers, %s; choose one with --handler", s.Name, strings.Trim(fmt.Sprint(found[:min(len(found), 10)]), "[]"))
	// The build says what is wrong with the file: a syntax error, or that it has no such function.
	case h.Handler == nil && h.Stored.Handler != "" && s.Packing == "":
		_, name, _ := strings.Cut(h.Stored.Handler, ".")
		return moduleOf(s.Name) + "." + name, nil
	case len(code) == 1 || usual >= 0:
		return moduleOf(code[max(usual, 0)]) + "." + wanted, nil
	}
	return "", fmt.Errorf("%s has no function of two arguments at its top level, and no Procfile; give --handler MODULE.FUNCTION, or --handler= for a program that listens on $PORT", s.Name)
}

// kept returns the stored handler if the code still defines it, in whatever way.
func (s *Source) kept(files top, code []string, found []candidate, stored string) string {
	module, name, _ := strings.Cut(stored, ".")
	if name == "" {
		return ""
	}
	for _, c := range found {
		if c.name == name && (c.module == module || s.Packing == "") {
			return c.String()
		}
	}
	defines := regexp.MustCompile(`(?m)^\s*(\w+\s+){0,2}` + regexp.QuoteMeta(name) + `\s*[=:,]|\bimport\s.*\b` + regexp.QuoteMeta(name) + `\b`)
	if slices.ContainsFunc(code, func(file string) bool { return moduleOf(file) == module && defines.MatchString(files[file]) }) {
		return stored
	}
	return ""
}

func (t top) startsItself(suffix string) bool {
	var manifest struct{ Scripts struct{ Start string } }
	_ = json.Unmarshal([]byte(t["package.json"]), &manifest) // the build reports a broken one
	_, hasProcfile := t["Procfile"]
	return hasProcfile || suffix == ".js" && manifest.Scripts.Start != ""
}
