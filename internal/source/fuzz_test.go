package source

import (
	"archive/zip"
	"bytes"
	"regexp"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv/tarscript"
)

// A line that names a file, with its special characters escaped, has the last word on that file.
func FuzzIgnoreFile(f *testing.F) {
	f.Add("*.log\n!keep/\n/a/**\n{a,b}\\ \n[", "a {1}.log")
	special := regexp.MustCompile(`[\\*?\[\] !#]`)
	f.Fuzz(func(t *testing.T, text, name string) {
		if name == "" || strings.ContainsAny(name, "/\r\n\x00") || len(text)+len(name) > 200 || strings.ToValidUTF8(name, "") != name {
			return
		}
		parseRules("/top", text).ignore("/top/sub/"+name, true)
		line := special.ReplaceAllString(name, `\$0`)
		if !parseRules("/top", text+"\n"+line).ignore("/top/sub/"+name, false) || parseRules("/top", text+"\n!"+line).ignore("/top/sub/"+name, false) {
			t.Errorf("the line %q does not decide on %q", line, name)
		}
	})
}

// Each handler that is found has the form that a Function takes, and is found once.
func FuzzHandlers(f *testing.F) {
	f.Add("def handler(event, context):\nfunc Run(e Event) {}\n<?php function f($a, $b)")
	f.Add("public class A { public static String run(Event e) {} }\nmodule.exports = { a: (e, c) => 1, b(x) {} }\nexport default function (a) {}")
	form := regexp.MustCompile(`^\w+\.[A-Za-z]\w*$`)
	f.Fuzz(func(t *testing.T, text string) {
		for suffix, language := range languages {
			seen := map[string]bool{}
			for _, c := range language.candidates("main"+suffix, text) {
				if !form.MatchString(c.String()) || seen[c.String()] {
					t.Errorf("%s: found %q", suffix, c)
				}
				seen[c.String()] = true
			}
		}
	})
}

// Of any archive, only the files at its top are looked at.
func FuzzArchiveTop(f *testing.F) {
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	if _, err := w.Create(`public\index.php`); err != nil || w.Close() != nil {
		f.Fatal(err)
	}
	f.Add(zipped.Bytes())
	f.Add(tarscript.Tar([]byte{0, 0, 0, 0, 2, 0, 0, 13, 0}, "/outside"))
	f.Fuzz(func(t *testing.T, archive []byte) {
		for _, name := range []string{"a.zip", "a.tar"} {
			s, err := read(name, bytes.NewReader(archive))
			if err != nil {
				continue
			}
			files, _ := s.top()
			s.Close()
			for name := range files {
				if strings.ContainsAny(name, `/\`) || name[0] == '.' {
					t.Errorf("got %q", name)
				}
			}
		}
	})
}
