package cli

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestEnvFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "A=x y\nB=é=#1\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for want, files := range map[string][]string{
		`map["A":"x y" "B":"é=#1"]`: {clean, utf16, "\uFEFFA=x y\r\nB=é=#1", "A=x y\rB=é=#1\r",
			"# it's a note\n\n  export A = x y  # why\nexport\tB=é=#1 \n", "A=\"x y\" # \"why\"\nB= 'é=#1'"},
		`map["A":"1\n\"2\"" "B":"" "export":"$A\\n"]`: {"A=\"1\\n\\\"2\\\"\"\nB=\nexport='$A\\n'", "A='1\r\n\"2\"'\r\nB= # none\r\nexport=$A\\n"},
	} {
		for _, file := range files {
			if values, err := parseEnvFile([]byte(file)); fmt.Sprintf("%q", values) != want {
				t.Errorf("%q gave %q, %v; want %s", file, values, err, want)
			}
		}
	}
}

func TestAnUnclearEnvFileIsRefusedWithoutItsValues(t *testing.T) {
	for file, want := range map[string]string{
		"A='1\n2'\nhunter2":    "line 3 has no =",
		"A=hunter2\n\nA=b":     "line 3 repeats the key A of line 1",
		"my hunter2=b":         "line 1 does not begin with a key",
		"A=\"hunter2\nB=c":     "line 1 opens a quote",
		"A=\"hunter2\nB=\"c\"": "line 1 has text after its closing quote",
		"A=“hunter2”":          "typographic quotes",
		"A=hunter2\xe9":        "save it as UTF-8",
		"A\x00=\x00":           "save it as UTF-8",
		"# A=hunter2\n":        "sets nothing",
	} {
		if _, err := parseEnvFile([]byte(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
}
