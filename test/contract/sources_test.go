package contract_test

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/build/language"
)

// file is the name that a single source gets.
func (d dialect) file() string {
	module, _, _ := strings.Cut(d.Handler, ".")
	return module + language.Builtin()[d.Runtime].Suffix
}

func (d dialect) single(source string) function {
	return function{Runtime: d.Runtime, Handler: d.Handler, Files: map[string]string{d.file(): source}}
}

func savedOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func (d dialect) checkSavedOnWindows(t *testing.T) {
	deploy(t, d.single(savedOnWindows(d.Hello))).send(t, "GET", "/", "").want(t, 200, "hello")
}

func (d dialect) checkSyntaxError(t *testing.T) {
	source := d.Hello + "\n\n)\n"
	place := regexp.MustCompile(fmt.Sprintf(`%s\D{1,12}%d\b`, regexp.QuoteMeta(d.file()), strings.Count(source, "\n")))
	if message := refused(t, d.single(source)); !place.MatchString(message) {
		t.Errorf("the message does not match %s:\n%s", place, message)
	}
}

func (d dialect) checkMissingHandler(t *testing.T) {
	f := d.single(d.Hello)
	module, _, _ := strings.Cut(d.Handler, ".")
	f.Handler = module + ".Misspelt"
	if message := refused(t, f); !strings.Contains(message, "Misspelt") {
		t.Errorf("the message does not name the handler:\n%s", message)
	}
}

func (d dialect) checkProgram(t *testing.T) {
	deploy(t, function{Runtime: d.Runtime, Files: d.Program, Env: []string{"GREETING=program"}}).send(t, "GET", "/", "").want(t, 200, "program")
}

func (d dialect) checkProcfile(t *testing.T) {
	files := maps.Clone(d.Program)
	files["Procfile"] = savedOnWindows("# How to start.\nworker: false\nweb: GREETING=procfile exec " + d.Command + "\n")
	deploy(t, function{Runtime: d.Runtime, Files: files}).send(t, "GET", "/", "").want(t, 200, "procfile")
}
