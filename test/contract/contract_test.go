package contract_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/testenv"
)

// A dialect is what the shared test must know of a language.
type dialect struct {
	// Runtime is the name under test. Others are the language's other names.
	Runtime string
	Others  []string
	// Dir, under testdata, has the handler that the package's comment describes.
	Dir, Handler string
	// Hello is a whole source file in which Handler answers "hello". Lines can be added at its end.
	Hello string
	// Program listens on 127.0.0.1:$PORT and answers the variable GREETING. Command starts it from a Procfile.
	Program map[string]string
	Command string

	// BodyLimit is the size in bytes of the largest body.
	BodyLimit int
	// Label follows a metric's name for a POST, such as {method="POST"}.
	Label string
	// ParsesJSON is for a language whose handlers get application/json parsed.
	ParsesJSON bool
	// CORS is for a language that allows every origin, and answers OPTIONS itself.
	CORS bool
	// NoRequest is for a language whose handlers cannot see the request.
	NoRequest bool
	// StrictURL is for a language whose own server refuses a URL that is not ASCII.
	StrictURL bool
}

// A served is a dialect's handler, running.
type served struct {
	dialect
	*instance
	gate string
}

// checkContract is the shared test. The caller first makes sure of the toolchain.
func checkContract(t *testing.T, d dialect) {
	t.Run("names", func(t *testing.T) {
		table := language.Builtin()
		for _, name := range d.Others {
			if row := table[name]; row == nil || row.Title != table[d.Runtime].Title {
				t.Errorf("%s is not a name of %s", name, table[d.Runtime].Title)
			}
		}
	})
	t.Run("calls", func(t *testing.T) { checkCalls(t, d) })
	t.Run("CRLF and BOM", d.checkSavedOnWindows)
	t.Run("syntax error", d.checkSyntaxError)
	t.Run("missing handler", d.checkMissingHandler)
	t.Run("program", d.checkProgram)
	t.Run("Procfile", d.checkProcfile)
}

// checkCalls puts one instance through everything, so that a compiled language builds once.
func checkCalls(t *testing.T, d dialect) {
	gate := filepath.Join(t.TempDir(), "gate")
	env := []string{"GREETING=grüß dich", "GATE=" + gate}
	// With every proxy refusing, a build that reaches for a registry fails.
	for _, name := range []string{"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"=http://127.0.0.1:1")
	}
	s := served{d, deploy(t, function{Runtime: d.Runtime, Handler: d.Handler, Dir: d.Dir, Env: env}), gate}
	t.Run("methods and paths", s.checkMethods)
	t.Run("event", s.checkEvent)
	t.Run("context and environment", s.checkContext)
	t.Run("text", s.checkText)
	t.Run("JSON", s.checkJSON)
	t.Run("status and headers", s.checkStatus)
	t.Run("header values", s.checkHeaderValues)
	t.Run("throw", s.checkThrow)
	t.Run("CORS", s.checkCORS)
	t.Run("health and metrics", s.checkMetrics)
	t.Run("chunks", s.checkChunks)
	t.Run("100 Continue", s.checkContinue)
	t.Run("unescaped query", s.checkUnescapedQuery)
	t.Run("large head", s.checkLargeHead)
	t.Run("body limit", s.checkBodyLimit)
	t.Run("keep-alive", s.checkKeepAlive)
	t.Run("not HTTP", s.checkNotHTTP)
	t.Run("concurrency", s.checkConcurrency)
	t.Run("client leaves", s.checkClientLeaves)
	t.Run("half-close", s.checkHalfClose)
	t.Run("SIGTERM", s.checkStop)
}

// release lets the calls that wait go on.
func (s served) release(t *testing.T) {
	if err := os.WriteFile(s.gate, nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

// fetched returns the path of something that tools/languages puts under .tools.
func fetched(t *testing.T, name string) string {
	path, _ := filepath.Abs(filepath.Join("../../.tools", name))
	if _, err := os.Stat(path); err != nil {
		testenv.Lacks(t, "needs .tools/"+name+"; `make test` fetches it")
	}
	return path
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
