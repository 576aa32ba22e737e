//go:build linux && !cluster

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

// A rewrite replaces what a pattern matches in an example. The commands that it names are in testdata/manual/run.sh.
type rewrite struct{ pattern, instead string }

// exceptions are all that cannot run here as it is written. With "$0" the example stays, and the reason says how far it is checked.
var exceptions = []struct {
	rewrite
	reason, coveredBy string
}{
	{rewrite{`^make (build|image|bench)\b`, "make_knows $1"}, "takes minutes; `make test-cluster` has the first two", ""},
	{rewrite{`^sudo apt install .*`, ":"}, "needs a release and apt's sources", "TestTheDebServesAFunctionAndKeepsItThroughAnUpgrade"},
	{rewrite{`^docker save`, "save_app"}, "needs Docker's daemon", ""},
	{rewrite{`\| age -r \S+`, "| cat"}, "needs age", ""},
	{rewrite{`^htpasswd -cB (\w+) (\w+)`, "echo '$2:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=' >$1"}, "needs htpasswd, and a terminal", ""},
	{rewrite{`^\[INPUT\]`, "$0"}, "needs Fluent Bit; its paths must lead to logs", ""},
	{rewrite{`^sudo rouse domain add`, "$0"}, "needs a public ACME authority; it runs on a server that orders nothing", "TestHTTPSThroughACME"},

	{rewrite{`^rouse install --uninstall`, "$0 --help"}, "needs a cluster", "TestUninstallKeepsTheObjectsAndAnInstallTakesThemOver"},
	{rewrite{`^rouse install (--[^u])`, "render_install $1"}, "needs a cluster", "TestUninstallKeepsTheObjectsAndAnInstallTakesThemOver"},
	{rewrite{`^rouse doctor --cluster`, "$0 --help"}, "needs a cluster", "TestTheDoctorPassesWhatRunsAndNamesARemedy"},
	{rewrite{`^kubectl -n knative-serving (get service|delete secret|rollout restart deployment)`, "install_has"}, "needs a cluster", "TestNewKeysFailNoRequest"},
	{rewrite{`^# kubectl apply --server-side -k`, "$0"}, "needs a cluster; it is built", "TestTheKustomizeBaseIsWhatIsInstalled"},
	{rewrite{`config-certmanager|system-internal-tls`, "$0"}, "has an effect only on a cluster; the setting is stored", "TestCertificatesFromCertManager"},
	{rewrite{`tools/cluster\.sh (\w+)`, "cluster_knows $1"}, "starts a cluster, as `make test-cluster` does", ""},
	{rewrite{`http://rouse-gateway\.\S+\nexit$`, "http://127.0.0.1:8080"}, "is in that cluster's shell", ""},
}

// byHand is what a reader does too: leave a command running until it shows that it works, and put real names in place of samples.
var byHand = []rewrite{
	{`^(sudo )?rouse up\b`, "serve $0"},
	{`^rouse dashboard\b`, "follow token= $0"},
	{`^rouse deploy [^#\n]*--watch`, "follow ^Watching $0"},
	{`^kubectl get [^#\n]*--watch`, "follow Running $0"},
	{`^\w+ (function )?logs\b[^#\n]* -f\b`, "follow started $0"},

	{`hello-00001-deployment-\w+`, "$$pod"},
	{`(deadletters \w+) 7\b`, "$1 $${letters[0]}"},
	{`(deadletters .*) 8\b`, "$1 $${letters[1]}"},
	{`/\.rouse/calls/[A-Z0-9]+`, `$$(grep -o '/.rouse/calls/\w*' ~/shown)`},
}

func (r rewrite) compiled() *regexp.Regexp { return regexp.MustCompile("(?m)" + r.pattern) }

func rewrites() []rewrite {
	all := slices.Clone(byHand)
	for _, e := range exceptions {
		all = append(all, e.rewrite)
	}
	return all
}

func (e example) has(pattern string) bool {
	return rewrite{pattern: pattern}.compiled().MatchString(e.text)
}

// script returns the bash that runs an example.
func (e example) script() string {
	script := e.text
	switch e.language {
	case "sh":
	case "console":
		script = transcriptScript(e.text)
	default:
		return "run_" + e.language
	}
	for _, r := range rewrites() {
		script = r.compiled().ReplaceAllString(script, r.instead)
	}
	return script
}

// changeable finds the IDs, times and omissions in a line of output that has been quoted as a pattern.
var changeable = regexp.MustCompile(`[A-Z0-9]{20,}|\d+\\\.\d+|…`)

// transcriptScript has each command after a $ print the lines below it.
func transcriptScript(text string) (script string) {
	for _, step := range strings.Split("\n"+text, "\n$ ")[1:] {
		command, output, _ := strings.Cut(step, "\n")
		script += "step() {\n" + command + "\n}\nshows"
		for line := range strings.Lines(strings.TrimSpace(output)) {
			pattern := changeable.ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), ".+")
			script += " '" + strings.ReplaceAll(pattern, "'", `'\''`) + "'"
		}
		script += "\n"
	}
	return script
}

// worldName spreads the examples over worlds that run side by side.
func (e example) worldName() string {
	switch {
	case e.language == "sh" && e.has(`^(sudo )?rouse up\b`):
		return ownServers
	case !slices.Contains([]string{"sh", "console", "yaml", "json", "ini"}, e.language):
		return "code"
	case e.page == "docs/reference.md":
		return "reference"
	}
	return "pages"
}

// nearestManifest returns what a page means by a file such as broker.yaml.
func (p manualPage) nearestManifest(to example) (text string) {
	least := 1 << 30
	for _, e := range p.examples {
		if distance := max(e.line-to.line, to.line-e.line); e.language == "yaml" && e.has(`^apiVersion:`) && distance < least {
			text, least = e.text, distance
		}
	}
	return text
}

// To run one example, name it as in TestTheManualsExamplesRun/pages/commands.md:33.
func TestTheManualsExamplesRun(t *testing.T) {
	pages := readManual(t)
	var examples []example
	for _, name := range slices.Sorted(maps.Keys(pages)) {
		for _, e := range pages[name].examples {
			isDiagram := e.language == "" && strings.Contains(e.text, "─")
			if !isDiagram && !slices.ContainsFunc(examples, func(earlier example) bool { return earlier.text == e.text }) {
				examples = append(examples, e)
			}
		}
	}
	checkRewrites(t, examples)
	needContainers(t)
	for name, tools := range map[string][]string{
		ownServers:  {"make", "crun"},
		"code":      {"node", "javac", "dotnet", "ruby", "php"},
		"reference": {"kinesalite"},
		"pages":     {"kinesalite", "make", "jq", "promtool"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, tool := range append(tools, "kubectl", "curl", "python3") {
				testenv.Tool(t, tool)
			}
			inWorld(t, name != ownServers, func(w *world) {
				for _, e := range examples {
					if e.worldName() == name {
						t.Run(e.String(), func(t *testing.T) { w.run(t, e, pages[e.page].nearestManifest(e)) })
					}
				}
			})
		})
	}
}

// checkRewrites keeps the tables from outliving their examples, and the tests that they name.
func checkRewrites(t *testing.T, examples []example) {
	for _, r := range rewrites() {
		if !slices.ContainsFunc(examples, func(e example) bool { return e.has(r.pattern) }) {
			t.Errorf("no example has %s: remove the entry", r.pattern)
		}
	}
	var tests []byte
	files, _ := filepath.Glob("*_test.go")
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		tests = append(tests, text...)
	}
	for _, e := range exceptions {
		if e.coveredBy != "" && !strings.Contains(string(tests), "func "+e.coveredBy+"(") {
			t.Errorf("%s %s, and there is no %s to cover it", e.pattern, e.reason, e.coveredBy)
		}
	}
}
