package source

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"rouse.dev/rouse/internal/kustomize/textfile"
)

// droppings come and go while a file is edited, and would make each keystroke a new source.
const droppings = ".*.sw[a-p]\n*~\n.#*\n\\#*#\n.DS_Store"

// A rule is a line of a .gitignore.
type rule struct {
	folder, glob       string // folder is absolute, and ends in a slash
	keeps, foldersOnly bool
}

// rules are in rising order of precedence.
type rules []rule

var (
	trailingSpaces = regexp.MustCompile(`(^|[^\\ ]|\\ ) +$`)
	// Git has no {a,b}.
	literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, `{`, `\{`, `}`, `\}`)
)

func parseRules(folder, text string) (parsed rules) {
	for line := range strings.Lines(text) {
		line = trailingSpaces.ReplaceAllString(strings.TrimRight(line, "\r\n"), "$1")
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{folder: strings.TrimSuffix(folder, "/") + "/"}
		line, r.keeps = strings.CutPrefix(line, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		if !strings.Contains(line, "/") {
			line = "**/" + line
		} else if strings.HasSuffix(line, "/**") {
			line += "/*" // what is in the folder, and not the folder itself
		}
		r.glob = literalBraces.Replace(strings.TrimPrefix(line, "/"))
		parsed = append(parsed, r)
	}
	return parsed
}

// with adds the rules of a folder's .gitignore.
func (rs rules) with(folder string) (rules, error) {
	path := filepath.Join(folder, ".gitignore")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return rs, nil
	} else if err != nil {
		return nil, err
	}
	// Git takes any bytes, such as a comment in Latin-1.
	if decoded, err := textfile.Decode(text); err == nil {
		text = decoded
	} else if slices.Contains(text, 0) {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return slices.Concat(rs, parseRules(folder, string(text))), nil
}

func (rs rules) ignore(path string, isFolder bool) bool {
	for _, r := range slices.Backward(rs) {
		if matches, _ := doublestar.Match(r.glob, strings.TrimPrefix(path, r.folder)); matches && (isFolder || !r.foldersOnly) {
			return !r.keeps
		}
	}
	return false
}

// inherited returns the rules that the folders above root have, up to the top of its repository.
func inherited(root string) (rs rules, err error) {
	rs = parseRules(root, droppings)
	var above []string
	for folder := root; ; {
		if _, err := os.Lstat(filepath.Join(folder, ".git")); err == nil {
			break
		}
		if folder == filepath.Dir(folder) {
			return rs, nil
		}
		folder = filepath.Dir(folder)
		above = append(above, folder)
	}
	for _, folder := range slices.Backward(above) {
		if rs, err = rs.with(folder); err != nil {
			return nil, err
		}
	}
	return rs, nil
}
