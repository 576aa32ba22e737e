package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"rouse.dev/rouse/internal/kustomize/textfile"
)

var (
	escapes       = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\$`, `$`, `\\`, `\`)
	exportWord    = regexp.MustCompile(`^export[ \t]+`)
	inlineComment = regexp.MustCompile(`[ \t]#.*`)
	quotedValue   = regexp.MustCompile(`(?s)^(?:'[^']*'|"(?:[^"\\]|\\.)*")`)
)

// readEnvFile parses the file that a flag names.
func readEnvFile(read func(path string) ([]byte, error), flag, path string) (map[string][]byte, error) {
	data, err := read(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check the path", flag, err)
	}
	values, err := parseEnvFile(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return values, nil
}

// parseEnvFile reads KEY=VALUE lines in the form that shells, Compose and dotenv libraries share.
// It expands no variables. Errors give a line's number and never its text, which is secret.
func parseEnvFile(data []byte) (map[string][]byte, error) {
	data, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	values, lines := map[string][]byte{}, map[string]int{}
	for rest, number := string(data), 1; rest != ""; {
		key, value, after, err := cutEnvEntry(rest)
		if first, seen := lines[key]; seen {
			err = fmt.Errorf("repeats the key %s of line %d; keep one", key, first)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d %w", number, err)
		}
		if key != "" {
			values[key], lines[key] = []byte(value), number
		}
		number += strings.Count(rest[:len(rest)-len(after)], "\n")
		rest = after
	}
	if len(values) == 0 {
		return nil, errors.New("it sets nothing; write a KEY=VALUE on each line")
	}
	return values, nil
}

// cutEnvEntry takes a line from text, or more if a quoted value goes on. A blank line or a comment has no key.
func cutEnvEntry(text string) (key, value, rest string, err error) {
	line, rest, _ := strings.Cut(text, "\n")
	if content := strings.TrimSpace(line); content == "" || content[0] == '#' {
		return "", "", rest, nil
	}
	key, value, assigns := strings.Cut(line, "=")
	key = exportWord.ReplaceAllString(strings.TrimSpace(key), "")
	opening := strings.TrimSpace(value)
	switch {
	case !assigns:
		return "", "", "", errors.New("has no =; write KEY=VALUE, and put quotes around a value of several lines")
	case !isKey(key):
		return "", "", "", errors.New("does not begin with a key; " + keyRule)
	case strings.IndexAny(opening, "“”„‘’") == 0:
		return "", "", "", errors.New(`has typographic quotes; use " or '`)
	case strings.IndexAny(opening, `"'`) != 0:
		return key, strings.TrimSpace(inlineComment.ReplaceAllString(value, "")), rest, nil
	}
	text = text[strings.IndexAny(text, `"'`):]
	quoted := quotedValue.FindString(text)
	if quoted == "" {
		return "", "", "", errors.New("opens a quote that is never closed; close it")
	}
	after, rest, _ := strings.Cut(text[len(quoted):], "\n")
	if after = strings.TrimSpace(after); after != "" && after[0] != '#' {
		return "", "", "", errors.New(`has text after its closing quote; check that the quote is closed, and write a " within double quotes as \"`)
	}
	if value = quoted[1 : len(quoted)-1]; quoted[0] == '"' {
		value = escapes.Replace(value)
	}
	return key, value, rest, nil
}
