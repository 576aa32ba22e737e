package build

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"rouse.dev/rouse/internal/build/language"
)

var webLine = regexp.MustCompile(`(?m)^[ \t\x{feff}]*web[ \t]*:[ \t]*(\S[^\r\n]*)`)

// command returns what starts an instance.
func (j *job) command(code *os.Root) ([]string, error) {
	if j.Function != "" {
		if len(j.Runtime.Run) == 0 {
			return nil, fmt.Errorf("the runtime %s serves no handlers: leave out the handler", j.Runtime.Name)
		}
		return j.Runtime.Run, nil
	}
	var command []string
	if j.Runtime.Has(language.Start) {
		command = script(language.Start)
	}
	procfile := readText(code, "Procfile")
	switch line := webLine.FindStringSubmatch(procfile); {
	case line != nil:
		return append(command, "sh", "-c", withExec(line[1])), nil
	case procfile != "":
		return nil, errors.New(`the Procfile has no line "web: COMMAND": add one`)
	case command == nil:
		return nil, fmt.Errorf("the runtime %s needs a handler or a Procfile", j.Runtime.Name)
	}
	return command, nil
}

// piece is part of a word of sh that holds no operator, substitution or comment.
const piece = `(?:[^\s'"\\;&|()#\x60]|[<>]&|'[^']*'|"[^"\\(\x60]*")`

var (
	// plainList matches plain commands joined by && or ;, and captures the last one from its name on.
	plainList = regexp.MustCompile(`^(?:(?:\s|` + piece + `)+(?:&&|;))*\s*(?:\w+=` + piece + `*\s+)*(` + piece + `+)(?:\s|` + piece + `)*$`)
	// ofTheShell are the first words that exec cannot run.
	ofTheShell = strings.Fields(". ! } command done esac eval exec fi source time wait")
)

// withExec has the last command of a line take the shell's place, where that is plainly the same.
// A shell that stays would take SIGTERM in the program's stead, and the program would get no time to stop.
func withExec(line string) string {
	at := plainList.FindStringSubmatchIndex(line)
	if at == nil || slices.Contains(ofTheShell, line[at[2]:at[3]]) {
		return line
	}
	return line[:at[2]] + "exec " + line[at[2]:]
}
