package source

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A language says how its functions are written. These are patterns and not parsers, since a file
// with a syntax error must still reach the build, which has the better message.
type language struct {
	runtime string
	// functions have the groups name and, where it can be seen, parameters.
	functions []*regexp.Regexp
	// classes, if any, finds the names that stand for the module in a handler.
	classes *regexp.Regexp
}

func patterns(texts ...string) (compiled []*regexp.Regexp) {
	expand := strings.NewReplacer("NAME", `(?P<name>[A-Za-z]\w*)`, "PARAMETERS", `(?P<parameters>[^)]*)`, "TYPED", `(?P<parameters>[^)]*\bEvent\b[^)]*)`)
	for _, text := range texts {
		compiled = append(compiled, regexp.MustCompile("(?m)"+expand.Replace(text)))
	}
	return compiled
}

var (
	methods = patterns(`\bpublic\s[^(){};=]*\sNAME\s*\(TYPED`)
	classes = regexp.MustCompile(`(?m)^[ \t]*public\s+(?:\w+\s+)*class\s+(\w+)`)

	languages = map[string]language{
		".py":   {runtime: "python", functions: patterns(`^(?:async\s+)?def\s+NAME\s*\(PARAMETERS`)},
		".rb":   {runtime: "ruby", functions: patterns(`^def\s+NAME(?:[ \t]*\(PARAMETERS|(?P<parameters>.*))`)},
		".php":  {runtime: "php", functions: patterns(`^(?:<\?php)?[ \t]*function\s+NAME\s*\(PARAMETERS`)},
		".go":   {runtime: "go", functions: patterns(`^func\s+NAME\s*\(TYPED`)},
		".java": {runtime: "java", functions: methods, classes: classes},
		".cs":   {runtime: "dotnet", functions: methods, classes: classes},
		".js": {runtime: "node", functions: patterns(
			`\bfunction\s+NAME\s*\(PARAMETERS`,
			`\bNAME\s*[=:]\s*(?:async\b\s*)?(?:function\b\s*\w*\s*)?\(PARAMETERS`,
			`(?:^|[{,])\s*(?:async\s+)?NAME\s*\((?P<parameters>[^()]*)\)\s*\{`,
			`\bexports\.NAME\s*=|\bNAME\s*:\s*\w+\(`,
			`\bexport\s+(?P<name>default)\s+(?:async\b\s*)?(?:function\b\s*\w*\s*)?\(PARAMETERS`,
		)},
	}
)

func suffixOf(name string) string {
	suffix := strings.ToLower(filepath.Ext(name))
	if suffix == ".mjs" || suffix == ".cjs" {
		return ".js"
	}
	return suffix
}

// IsCode reports whether a file's name is that of code in one of the languages that Rouse brings.
func IsCode(name string) bool { return languages[suffixOf(name)].runtime != "" }

// How much a function looks like a handler.
const (
	anyFunction = iota
	twoArguments
	takesEvent
	namedHandler
)

type candidate struct {
	module, name string
	likeness     int
}

func (c candidate) String() string { return c.module + "." + c.name }

var notInModule = regexp.MustCompile(`^-|[^\pL\pN_-]`)

func moduleOf(file string) string {
	return notInModule.ReplaceAllString(strings.TrimSuffix(file, filepath.Ext(file)), "_")
}

func (l language) candidates(file, text string) (found []candidate) {
	var offered map[string]string
	if l.runtime == "node" {
		offered = exportsOf(text)
	}
	for _, pattern := range l.functions {
		for _, at := range pattern.FindAllStringSubmatchIndex(text, -1) {
			c := candidate{module: moduleOf(file), name: string(pattern.ExpandString(nil, "$name", text, at))}
			if offered != nil {
				if c.name = offered[c.name]; c.name == "" {
					continue
				}
			}
			if l.classes != nil {
				if before := l.classes.FindAllStringSubmatch(text[:at[0]], -1); before != nil {
					c.module = before[len(before)-1][1]
				}
			}
			c.likeness = likeness(c.name, string(pattern.ExpandString(nil, "$parameters", text, at)))
			if i := slices.IndexFunc(found, func(other candidate) bool { return other.name == c.name && other.module == c.module }); i >= 0 {
				found[i].likeness = max(found[i].likeness, c.likeness)
			} else {
				found = append(found, c)
			}
		}
	}
	return found
}

var (
	bracketed   = regexp.MustCompile(`\[[^\]]*\]|\{[^}]*\}|#.*`)
	eventWords  = regexp.MustCompile(`(?i)event|evt|context|ctx`)
	serverWords = regexp.MustCompile(`^\s*(req|request|environ|env|scope)\b`)
)

func likeness(name, parameters string) int {
	parameters = strings.TrimRight(bracketed.ReplaceAllString(parameters, ""), ", \t\r\n")
	two := strings.Count(parameters, ",") == 1
	switch {
	case two && serverWords.MatchString(parameters) && !eventWords.MatchString(parameters):
		return twoArguments // what a program gives its own HTTP server, even if it is named handler
	case strings.EqualFold(name, "handler"):
		return namedHandler
	case two && eventWords.MatchString(parameters):
		return takesEvent
	case two:
		return twoArguments
	}
	return anyFunction
}

var (
	exportedName  = regexp.MustCompile(`(?:\bexports\.|\bexport\s+(?:async\s+)?(?:function|const|let|var)\s+)(\w+)`)
	exportedWhole = regexp.MustCompile(`(?m)(?:module\.exports\s*=|export\s+default)\s*(\w+)\s*(?:;|$)`)
	exportedList  = regexp.MustCompile(`(?:module\.exports\s*=|\bexport)\s*\{`)
	listedName    = regexp.MustCompile(`(\w+)\s*[:(,}]`)
)

// exportsOf maps the names in a JavaScript module to those under which it offers them.
func exportsOf(text string) map[string]string {
	// A module that is itself a function answers to any name.
	offered := map[string]string{"exports": "handler", "default": "handler"}
	matches := exportedName.FindAllStringSubmatch(text, -1)
	if list := exportedList.FindStringIndex(text); list != nil {
		matches = append(matches, listedName.FindAllStringSubmatch(text[list[1]:], -1)...)
	}
	for _, match := range matches {
		if !slices.Contains([]string{"if", "for", "while", "switch", "catch", "function", "exports", "default"}, match[1]) {
			offered[match[1]] = match[1]
		}
	}
	for _, match := range exportedWhole.FindAllStringSubmatch(text, -1) {
		offered[match[1]] = "handler"
	}
	return offered
}
