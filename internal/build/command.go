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
			return nil, fmt.Errorf("the runtime %s serves no handlers: leave out the handler, or deploy with --handler=", j.Runtime.Name)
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
		return append(command, "sh", "-c", withExec(line[1])), checkScripts(code, line[1])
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

var (
	// ranScript finds the files that a line runs by their paths, or gives to a shell.
	ranScript = regexp.MustCompile(`(?:^|&&|;)\s*(?:\w+=\S*\s+)*(?:exec\s+)?(?:(?:ba)?sh\s+([\w./-]+)|([\w.-]*/[\w./-]+))`)
	crlf      = regexp.MustCompile(`^(#!)?[^\n]*\r\n`)
)

// checkScripts names the cause where the system would only say that a script's interpreter, or its commands, are not found.
func checkScripts(code *os.Root, line string) error {
	for _, match := range ranScript.FindAllStringSubmatch(line, 16) {
		name := match[1] + match[2]
		if first := crlf.FindStringSubmatch(readText(code, name)); first != nil && match[1]+first[1] != "" {
			return fmt.Errorf("%s, which the Procfile runs, has Windows line endings: save it with LF", name)
		}
	}
	return nil
}
