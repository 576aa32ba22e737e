//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

// A scripter has a folder of files, and the program under the name kubeless.
type scripter struct {
	*user
	folder string
}

func newScripter(t *testing.T) scripter {
	t.Parallel()
	testenv.Tool(t, "python3")
	s := scripter{newUser(t), t.TempDir()}
	s.must(os.Symlink(built("rouse"), filepath.Join(s.folder, "kubeless")))
	return s
}

// save writes as editors do, and returns the path.
func (s scripter) save(name, text string) string {
	path := filepath.Join(s.folder, name)
	s.must(os.MkdirAll(filepath.Dir(path), 0o755))
	s.must(os.WriteFile(path+"~", []byte(text), 0o644))
	s.must(os.Rename(path+"~", path))
	return path
}

// shows runs a command in the folder, requires patterns of its output and exit status, and returns both.
func (s scripter) shows(line string, patterns ...string) string {
	s.t.Helper()
	words := strings.Fields(line)
	cmd := s.command("rouse", words[1:]...)
	if cmd.Dir = s.folder; words[0] == "kubeless" {
		cmd.Path, cmd.Args[0] = filepath.Join(s.folder, "kubeless"), "kubeless"
	}
	output, _ := cmd.CombinedOutput()
	text := fmt.Sprintf("%sexit %d", output, cmd.ProcessState.ExitCode())
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			s.t.Fatalf("%s: no %q in\n%s", line, pattern, text)
		}
	}
	return text
}

func answering(expression string) string {
	return "import os, time\ndef foo(event, context):\n    return " + expression + "\n"
}

const unclosedDef = "def foo(event, context:\n    return 1\n"

func TestDeployingAFileThroughFailuresAndARollback(t *testing.T) {
	s := newScripter(t)
	s.save("hello.py", unclosedDef)
	for range 2 { // the second time, it is built again
		failure := s.shows("rouse deploy hello.py", `hello\.py", line \d`, `exit 1$`)
		equal(t, "mentions of the error in\n"+failure, strings.Count(failure, "SyntaxError"), 1)
	}
	s.shows("rouse list", `hello .* False +BuildFailed`)
	s.shows("rouse describe hello", `Built +False`, `SyntaxError`)
	s.shows("rouse logs hello --build", `SyntaxError`, `exit 0$`)

	s.save("hello.py", answering("'one'"))
	s.shows("rouse deploy hello.py", `hello-00001 is ready, on python 3\.\S+ from the `+either("host's toolchain", "image"), `\nhttp://hello\.\S+\nexit 0$`)
	s.shows("rouse deploy hello.py", `nothing has changed`, `hello-00001 is ready`, `\nhttp://hello\.\S+\nexit 0$`)
	s.shows("rouse deploy hello.py --max-scale 2", `hello-00002 is ready`)
	s.save("hello.py", unclosedDef)
	s.shows("rouse deploy hello.py", `hello-00002 still gets 100%`, `exit 1$`)
	s.save("hello.py", "import absent\n"+answering("'two'"))
	s.shows("rouse deploy hello.py", `No module named 'absent'`, `hello-00002 still gets 100%`, `exit 1$`)
	equal(t, "the answer", s.get("hello", "/"), "one")

	s.shows("rouse rollback hello", `100% +hello-00002`)
	s.save("hello.py", answering("'three'"))
	s.shows("rouse deploy hello.py", `traffic is pinned`, `exit 0$`)
	s.shows("rouse traffic hello @latest=100", `exit 0$`)
	s.shows("rouse restart hello", `restarted`)
	s.shows("kubeless function call hello", `^three\nexit 0$`)
	s.shows("rouse deploy "+appImage+" --name hello", `is a function`, `exit 1$`)
	s.shows("rouse delete hello", `function.kubeless.io/hello deleted`)
	s.shows("rouse list", `no services`)
}

func TestWatchDeploysEachSave(t *testing.T) {
	s := newScripter(t)
	s.save("app/main.py", answering("'one'"))
	settings := s.save("app/.env", "KEPT=1\nDROPPED=2\n")
	cmd := s.command("rouse", "deploy", filepath.Join(s.folder, "app"), "--watch", "--env-file", settings)
	stderr, err := cmd.StderrPipe()
	s.must(err)
	s.must(cmd.Start())
	lines := bufio.NewScanner(stderr)
	says := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			for seen := ""; !strings.Contains(seen, text); seen += lines.Text() + "\n" {
				if !lines.Scan() {
					t.Fatalf("it ended without %q:\n%s", text, seen)
				}
			}
		}
	}
	says("is ready", "Watching")
	s.save("app/main.py", unclosedDef)
	says("SyntaxError", "Watching")
	s.save("app/lib/words.py", "word = 'two'\n")
	s.save("app/main.py", "from lib.words import word\n"+answering("word"))
	s.until("the save is live", func() bool { return s.get("app", "/") == "two" })
	s.save("app/lib/words.py", "word = 'three'\n")
	s.until("the save in the new folder is live", func() bool { return s.get("app", "/") == "three" })
	s.save("app/main.py", answering(`repr([os.getenv("KEPT"), os.getenv("DROPPED"), os.path.exists(os.path.dirname(__file__) + "/.env")])`))
	s.until("the variables are set, and their file is not sent", func() bool { return s.get("app", "/") == "['1', '2', False]" })
	s.save("app/.env", "KEPT=1\n")
	s.until("the variable has gone with its line", func() bool { return s.get("app", "/") == "['1', None, False]" })
	s.must(cmd.Process.Signal(syscall.SIGINT))
	s.must(cmd.Wait())
}

func TestAnOldKubelessScript(t *testing.T) {
	s := newScripter(t)
	s.save("echo.py", answering(`print("called") or "%r %s %s %s" % (event["data"], event["event-type"], event["event-namespace"], os.environ["A"])`))
	s.shows("kubeless function deploy echo --runtime python --handler echo.foo --from-file echo.py --env A:1 --timeout 60", `exit 0$`)
	s.shows("kubeless function call echo", `(?m)^b'' None cli.kubeless.io 1\nexit 0$`)
	s.shows(`kubeless function call echo --data {"a":1}`, `^{'a': 1} application/json `)
	s.shows(`kubeless function call echo --data [1]`, `^b'\[1\]' application/x-www-form-urlencoded `)
	s.shows("kubeless function ls", `echo +\S+ +echo.foo +python +- +1/1 READY`)
	s.until("the calls are counted and logged", func() bool {
		return regexp.MustCompile(`POST +2 +0 `).MatchString(s.shows("kubeless function top -f echo")) && strings.Contains(s.shows("kubeless function logs echo"), "called")
	})
	s.shows("kubeless function update echo --env A=2", `exit 0$`)
	s.shows("kubeless function call echo", ` 2\nexit 0$`)

	s.shows("kubeless autoscale create echo --min 2 --max 2 --metric qps --value 2k", `exit 0$`)
	s.until("it has two instances", func() bool { return strings.Contains(s.shows("kubeless function list echo"), "2/2 READY") })
	s.shows("kubeless autoscale delete echo", `exit 0$`)

	s.save("echo.py", answering(`time.sleep(600) if event["data"] else 1 / 0`))
	s.shows("kubeless function update echo --from-file echo.py", `exit 0$`)
	s.shows("kubeless function call echo", `answered 500`, `exit 1$`)
	s.shows("kubeless function update echo --timeout 1", `exit 0$`)
	s.shows("kubeless function call echo --data wait", `Request timeout exceeded\nexit 1$`)
	s.shows("kubeless function delete echo", `exit 0$`)

	s.save("echo.py", unclosedDef)
	s.shows("kubeless function deploy echo --runtime python --handler echo.foo --from-file echo.py", `exit 0$`)
	s.shows("kubeless function call echo", `SyntaxError`, `exit 1$`)
	s.shows("kubeless function ls", `0/1 NOT READY`)
}

func TestApplyWaitsForAFunctionAndItsAutoscaler(t *testing.T) {
	s := newScripter(t)
	manifest := func(labels string) string {
		return fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: hello}
spec: {scaleTargetRef: {kind: Deployment, name: hello}, maxReplicas: 3}
---
apiVersion: kubeless.io/v1beta1
kind: Function
metadata: {name: hello, label: {a: b}, labels: {%s}, finalizers: [kubeless.io/function]}
spec: {runtime: python, handler: hello.foo, function: %q}
`, labels, answering("'hello'"))
	}
	s.save("all.yaml", manifest("tier: one"))
	s.shows("rouse apply -f all.yaml", `\nhttp://hello\.\S+\nexit 0$`)
	equal(t, "the answer", s.get("hello", "/"), "hello")
	s.shows("rouse apply -f all.yaml", `hello unchanged\n\S+ unchanged`, `exit 0$`)
	s.save("all.yaml", manifest("tier: two"))
	s.shows("rouse apply -f all.yaml", `exit 0$`)
	revision := s.revision(s.service("hello").Status.LatestReadyRevisionName)
	equal(t, "the label and the bound", revision.Labels["tier"]+" "+revision.Annotations["autoscaling.knative.dev/max-scale"], "two 3")
	s.shows("rouse delete -f all.yaml", `exit 0$`)
	s.shows("rouse list", `no services`)
}

func TestAutoscaleFollowsRealLoad(t *testing.T) {
	t.Parallel()
	// The targets are low, so that a machine that other tests keep busy still passes them.
	for metric, value := range map[string]string{"cpu": "2", "qps": "1"} {
		t.Run(metric, func(t *testing.T) {
			s := newScripter(t)
			s.save("busy.py", answering("str(sum(range(100000)))"))
			s.shows("kubeless function deploy busy --runtime python --handler busy.foo --from-file busy.py", `exit 0$`)
			s.run("kubectl", "annotate", "function", "busy", "autoscaling.knative.dev/window=6s")
			s.shows("kubeless autoscale create busy --min 1 --max 3 --metric "+metric+" --value "+value, `exit 0$`)
			s.shows("kubeless function call busy", `exit 0$`)
			revision := s.service("busy").Status.LatestReadyRevisionName
			s.untilReplicas(revision, 1)
			load := s.startLoad(2, s.url("busy", "/"))
			s.untilReplicas(revision, 3)
			load.finish()
			s.untilReplicas(revision, 1)
		})
	}
}

func TestAChangeKeepsWhatItDoesNotMentionAndDropsWhatIsStale(t *testing.T) {
	s := newScripter(t)
	s.save("needs.txt", "# nothing\n")
	s.save("app/app.py", answering("'deployed'"))
	s.shows("rouse deploy app --dependencies needs.txt", `exit 0$`)
	s.shows("rouse deploy app --max-scale 2", `exit 0$`)
	equal(t, "dependencies after a deploy without the flag", s.storedFunction("app").Spec.Deps, "# nothing\n")

	s.apply(functionOf("app", "python", returning("'applied'")))
	equal(t, "the answer after an apply over a deploy", s.get("app", "/"), "applied")
	s.apply(functionOf("app", "python", returning("'applied'"), "deployment: {spec: {template: {spec: {containers: [{resources: {requests: {memory: 64Mi}}}]}}}}") + `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: app}
spec: {scaleTargetRef: {kind: Deployment, name: app}, maxReplicas: 3, metrics: [{resource: {name: memory, target: {averageUtilization: 90}}}]}`)

	s.shows("rouse rollback app", `exit 0$`)
	s.shows("kubeless autoscale delete app", `traffic is pinned`, `exit 0$`)
	s.shows("kubeless function update app --env A=1", `traffic is pinned`, `exit 0$`)

	s.save("app.js", "exports.handler = () => 'node'")
	s.shows("rouse deploy app.js --runtime node --wait=false", `exit 0$`)
	equal(t, "dependencies after a change of language", s.storedFunction("app").Spec.Deps, "")
}

func TestTheProgramOfAProcfileGetsTimeToStop(t *testing.T) {
	s := newScripter(t)
	s.save("app/Procfile", "web: cd . && WORD=goodbye python3 serve.py\n")
	s.save("app/serve.py", `import http.server, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(os.environ["WORD"]))
http.server.HTTPServer(("", int(os.environ["PORT"])), http.server.BaseHTTPRequestHandler).serve_forever()`)
	s.shows("rouse deploy app", `exit 0$`)
	s.shows("rouse restart app", `exit 0$`)
	s.until("it has said goodbye", func() bool { return strings.Contains(s.run("rouse", "logs", "app"), "goodbye") })
}

func TestARollbackAfterAFailedBuildKeepsWhatServes(t *testing.T) {
	s := newScripter(t)
	for _, word := range []string{"'one'", "'two'"} {
		s.save("hello.py", answering(word))
		s.shows("rouse deploy hello.py", `exit 0$`)
	}
	s.save("hello.py", unclosedDef)
	s.shows("rouse deploy hello.py", `rouse logs hello --build`, `exit 1$`)
	s.shows("rouse rollback hello", `100% +hello-00002`)
	s.shows("rouse rollback hello", `100% +hello-00001`)
}

func TestDeployNamesWhatIsAmissWithTheFiles(t *testing.T) {
	s := newScripter(t)
	s.save("words.py", "word = 'hello'\n")
	s.save("hello.py", "import words\n"+answering("words.word"))
	s.shows("rouse deploy hello.py", `to send words\.py with it, deploy their folder`, `exit 1$`)

	s.save("wide.py", "\xff\xfed\x00e\x00f\x00")
	s.shows("rouse deploy wide.py", `wide\.py is saved as UTF-16`, `exit 1$`)

	s.save("project/main.py", answering("'hello'"))
	s.save("project/pyproject.toml", "[project]\ndependencies = ['flask']\n")
	s.shows("rouse deploy project", `only requirements\.txt is installed from`, `exit 0$`)

	s.save("project/run.sh", "#!/bin/sh\r\nexec python3 -m http.server $PORT\r\n")
	for _, line := range []string{"./run.sh", "cd . && A=1 sh run.sh"} {
		s.save("project/Procfile", "web: "+line)
		s.shows("rouse deploy project --handler=", `run\.sh, which the Procfile runs, has Windows line endings`, `exit 1$`)
	}
}
