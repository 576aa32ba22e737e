package contract_test

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
)

var withoutPyPI = []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS="}

// usePython makes the python3 in a folder the machine's, until the test ends.
func usePython(t *testing.T, bin string) {
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	usual := finder
	finder = toolchain.NewFinder(language.Builtin)
	t.Cleanup(func() { finder = usual })
}

// bareEnvironment makes a Python with no libraries, and returns the folder of its programs.
func bareEnvironment(t *testing.T, flags ...string) string {
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), fetched(t, "conda/python/bin/python3"), append([]string{"-m", "venv", dir}, flags...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return filepath.Join(dir, "bin")
}

// wheel returns the file name and content of a package that is one module.
func wheel(t *testing.T, name, source string) (file, content string) {
	var archive bytes.Buffer
	writer, info := zip.NewWriter(&archive), name+"-1.0.dist-info/"
	must(t, writer.AddFS(fstest.MapFS{
		name + ".py":              {Data: []byte(source)},
		info + "METADATA":         {Data: []byte("Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0\n")},
		info + "WHEEL":            {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")},
		info + "entry_points.txt": {Data: []byte("[console_scripts]\n" + name + " = " + name + ":main\n")},
		info + "RECORD":           {},
	}))
	must(t, writer.Close())
	return name + "-1.0-py3-none-any.whl", archive.String()
}

func TestPythonInstallsOnce(t *testing.T) {
	f := function{Runtime: "python", Handler: "main.handler", Dir: "python/deps", Env: withoutPyPI, Namespace: "python-once"}
	first := deploy(t, f)
	first.ask(t, "").want(t, 200, "hello from a dependency")
	wantParts(t, first.BuildOutput, "Successfully installed greeting-1.0")

	f.Files = map[string]string{"main.py": "from installed_greeting import TEXT\ndef handler(): return TEXT.upper()\n"}
	second := deploy(t, f)
	second.ask(t, "").want(t, 200, "HELLO FROM A DEPENDENCY")
	wantParts(t, second.BuildOutput, "nothing to install")

	f.Files["requirements.txt"] = savedOnWindows("# Editable.\n-e ./greeting\n")
	deploy(t, f).ask(t, "").want(t, 200, "HELLO FROM A DEPENDENCY")

	f.Files["requirements.txt"] = "absent-package\n"
	wantParts(t, refused(t, f), "No matching distribution found for absent-package")
}

func TestPythonInstallsAChangedWheel(t *testing.T) {
	for _, text := range []string{"one", "two"} {
		file, content := wheel(t, "words", "TEXT = '"+text+"'")
		deploy(t, function{Runtime: "python", Handler: "main.handler", Env: withoutPyPI, Files: map[string]string{
			"main.py": "import words\ndef handler(): return words.TEXT\n", "wheels/" + file: content,
			"requirements.txt": "-r base.txt\n", "base.txt": "--find-links=wheels\nwords==1.0\n",
		}}).ask(t, "").want(t, 200, text)
	}
}

func TestPythonProcfileRunsAnInstalledProgram(t *testing.T) {
	file, content := wheel(t, "greeter", pythonDialect.Program["main.py"])
	files := map[string]string{file: content, "requirements.txt": file, "Procfile": "web: greeter"}
	deploy(t, function{Runtime: "python", Files: files, Env: append([]string{"GREETING=hi"}, withoutPyPI...)}).send(t, "GET", "/", "").want(t, 200, "hi")
}

// The toolchain here is the oldest Python that is supported.
func TestPythonTakesDefaultsFromTheToolchain(t *testing.T) {
	usePython(t, fetched(t, "conda/python/bin"))
	versioned := pythonDialect
	versioned.Runtime = "python3.8"
	t.Run("contract", func(t *testing.T) { checkContract(t, versioned) })

	deploy(t, versioned.single("import sys\ndef handler(): return str('bottle' in sys.modules)\n")).ask(t, "").want(t, 200, "False")
	i := deploy(t, function{Runtime: "python3.8", Handler: "main.handler", Dir: "python/features"})
	if len(i.Warnings) > 0 {
		t.Errorf("it warns: %q", i.Warnings)
	}
	i.send(t, "POST", "/evaluate", "type(request).__module__").want(t, 200, "bottle")
	checkPythonRequest(t, i)
	i.send(t, "POST", "/evaluate", `["a", "b"]`).want(t, 200, "ab")
	i.send(t, "POST", "/data", "[1]", "Content-Type", "application/json; charset=utf-8").want(t, 200, "b'[1]'")
	got := i.send(t, "GET", "/returned", "")
	if got.want(t, 201, `{"made": true}`); got.Header.Get("X-Made") != "yes" || got.Header.Get("Set-Cookie") != "a=1" || got.Header.Get("Content-Type") != "application/json" {
		t.Errorf("the headers are %v", got.Header)
	}
	if got := i.send(t, "POST", "/evaluate?to=there", "(b := sys.modules['bottle']).redirect('/' + b.request.query.to)"); got.Header.Get("Location") != "http://function.test/there" {
		t.Errorf("a redirect got %d, %v", got.Status, got.Header)
	}
	i.send(t, "GET", "/raised", "").want(t, 403, "not you")
	i.send(t, "GET", "/counted", "").want(t, 200, "cherrypy")
	wantParts(t, i.send(t, "GET", "/metrics", "").Body, "\nown_total 1.0\n", "\nfunction_calls_total{")
}

func TestPythonInstallsDefaults(t *testing.T) {
	usePython(t, bareEnvironment(t))
	wheels := t.TempDir()
	for _, name := range []string{"bottle", "prometheus_client", "cherrypy"} {
		file, content := wheel(t, name, "WHOSE = 'default'")
		must(t, os.WriteFile(filepath.Join(wheels, file), []byte(content), 0o644))
	}
	file, content := wheel(t, "bottle", "WHOSE = 'own'")
	deploy(t, function{Runtime: "python3.8", Handler: "main.handler", Env: []string{"PIP_NO_INDEX=1", "PIP_FIND_LINKS=" + wheels}, Files: map[string]string{
		"main.py": "import bottle, cherrypy\ndef handler(): return bottle.WHOSE + ' ' + cherrypy.WHOSE\n", file: content, "requirements.txt": file,
	}}).ask(t, "").want(t, 200, "own default")
}

func TestPythonWithoutPip(t *testing.T) {
	usePython(t, bareEnvironment(t, "--without-pip"))
	i := deploy(t, function{Runtime: "python3.8", Handler: "main.handler", Dir: "python/features"})
	wantParts(t, strings.Join(i.Warnings, "\n"), "could not be installed: bottle prometheus_client cherrypy")
	checkPythonRequest(t, i)
	wantParts(t, refused(t, function{Runtime: "python", Handler: "main.handler", Dir: "python/deps"}), "has no pip: install it")
}
