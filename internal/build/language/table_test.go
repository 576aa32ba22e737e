package language

import (
	"strings"
	"testing"
)

func TestEveryKubelessNameIsThere(t *testing.T) {
	const current = `python3.6 python3.7 python3.8 nodejs10 nodejs12 nodejs14 go1.13 go1.14 java1.8 java11 dotnetcore2.0 dotnetcore2.1
		dotnetcore2.2 dotnetcore3.1 ruby2.3 ruby2.4 ruby2.5 ruby2.6 php7.2 php7.3 php7.4`
	const retired = "python2.7 python3.4 nodejs6 nodejs8 go1.10 go1.11 go1.12"
	for _, name := range strings.Fields(current + " " + retired) {
		if r := Builtin()[name]; r == nil || r.Version == "" || r.Retired != strings.Contains(retired, name) || len(r.Run) == 0 || r.Image == "" {
			t.Errorf("%s is missing or incomplete", name)
		}
	}
	for _, name := range strings.Fields("python node go java dotnet ruby php") {
		if r := Builtin()[name]; r == nil || r.Version != "" || len(r.Defaults) > 0 {
			t.Errorf("%s is missing or not plain", name)
		}
	}
}

func TestAnOperatorChangesAndAddsRows(t *testing.T) {
	table, err := Extend(map[string]string{
		"python":  "\ufeff# ours\r\nimage: mirror.example.com/python\r\n",
		"a-slim":  "{like: b-ours, defaults: []}",
		"b-ours":  "{like: python, version: '3.12', defaults: [flask]}",
		"nodejs8": "image: mirror.example.com/node",
	})
	if err != nil {
		t.Fatal(err)
	}
	if r := table["a-slim"]; r.Image != "mirror.example.com/python" || r.Version != "" || len(r.Defaults) != 0 || !r.Has(Find) {
		t.Errorf("a row like a row like a changed row is %.300v", *r)
	}
	if r := table["b-ours"]; !r.Fits("3.12.1") || r.Fits("3.1") || r.Fits("3.121") || !table["nodejs8"].Retired {
		t.Error("a version or a retirement is lost")
	}
	if Builtin()["python"].Image == table["python"].Image || Builtin()["python"].Digest() == table["python"].Digest() {
		t.Error("the built-in table has changed")
	}
}

func TestAWrongRowIsRefused(t *testing.T) {
	for row, want := range map[string]string{
		"imag: x":                           "unknown field",
		"like: cobol":                       "does not exist",
		"like: other":                       "like each other",
		"run: [x]":                          "needs an image",
		"{image: x, localPaths: '('}":       "do not parse",
		"{image: x, installed: [../x]}":     "relative and plain",
		"{image: x, files: {/etc/x: y}}":    "relative and plain",
		"{image: x, dependencyFile: ../x/}": "relative and plain",
	} {
		if _, err := Extend(map[string]string{"mine": row, "other": "like: mine"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", row, err, want)
		}
	}
}
