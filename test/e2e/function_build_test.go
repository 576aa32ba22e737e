//go:build linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv"
)

func TestEveryLanguageInstallsOnceAndRunsInAContainer(t *testing.T) {
	t.Parallel()
	for folder, c := range map[string]struct{ tool, file, comment string }{
		"python": {"python3", "main.py", "#"}, "node": {"npm", "main.js", "//"}, "golang": {"go", "main.go", "//"},
		"java": {"javac", "Main.java", "//"}, "dotnet": {"dotnet", "module.cs", "//"}, "ruby": {"ruby", "main.rb", "#"}, "php": {"composer", "main.php", "//"},
	} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			testenv.Tool(t, c.tool)
			u, dir := newUser(t), t.TempDir()
			u.must(os.CopyFS(dir, os.DirFS(filepath.Join("..", "contract", "testdata", folder, "deps"))))
			deploy := func() string {
				output, err := u.try("", "rouse", "deploy", dir, "--name", "app", "--min-scale", "2")
				u.must(err)
				contains(t, u.get("app", "/"), "from a dependency")
				return output
			}
			deploy()
			u.untilReplicas("app-00001", 2)

			source, err := os.ReadFile(filepath.Join(dir, c.file))
			u.must(errors.Join(err, os.WriteFile(filepath.Join(dir, c.file), append(source, c.comment+" changed\n"...), 0o644)))
			if output := deploy(); strings.Contains(output, "Installing") || !strings.Contains(output, "app-00002") {
				t.Errorf("the second deploy said:\n%s", output)
			}
		})
	}
}

func TestALargeSourceIsUploaded(t *testing.T) {
	t.Parallel()
	u, dir := pythonUser(t), t.TempDir()
	data := make([]byte, 20<<20)
	_, _ = rand.Read(data)
	u.must(errors.Join(os.WriteFile(filepath.Join(dir, "model.bin"), data, 0o600), os.WriteFile(filepath.Join(dir, "main.py"), []byte(returning("str(len(open('model.bin', 'rb').read()))")), 0o600)))
	u.run("rouse", "deploy", dir, "--name", "large")
	equal(t, "the size that the function reads", u.get("large", "/"), fmt.Sprint(len(data)))
	equal(t, "how it was sent", u.storedFunction("large").Spec.Content().Base, functions.ContentUpload)
}

// It listens on the one port of the host that instances may reach, so it runs alone.
func TestAURLIsFetchedAsAnInstanceWould(t *testing.T) {
	u := pythonUser(t)
	var fetches atomic.Int32
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, returning(fmt.Sprintf("'fetch %d'", fetches.Add(1))))
	})}
	listener, err := net.Listen("tcp", testsAddress+":"+hostPort)
	u.must(err)
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	u.breaks("remote", functionOf("remote", "python", "http://127.0.0.1:"+hostPort+"/main.py", "function-content-type: url"), "connection refused")
	u.apply(functionOf("remote", "python", "http://"+either("host.rouse.internal", testsAddress)+":"+hostPort+"/main.py", "function-content-type: url", "deployment: {spec: {replicas: 2}}"))
	u.untilReplicas("remote-00001", 2)
	equal(t, "the answer", u.get("remote", "/"), "fetch 1")
	equal(t, "fetches", fetches.Load(), 1)
}

// loadShellImage loads the test's program with the machine's sh beside it.
func (u *user) loadShellImage(ref string) {
	libraries, err := exec.Command(testenv.Tool(u.t, "ldd"), "/bin/sh").Output()
	u.must(err)
	files := map[string][]byte{}
	for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1), "/bin/sh") {
		files[path], err = os.ReadFile(path)
		u.must(err)
	}
	archive, err := os.Create(filepath.Join(u.t.TempDir(), "image.tar"))
	u.must(err)
	u.must(errors.Join(pack.Binary(archive, ref, built("app"), pack.Options{Files: files}), archive.Close()))
	u.run("rouse", "image", "load", archive.Name())
}

func TestAnOperatorsRuntimeRunsFromItsImage(t *testing.T) {
	t.Parallel()
	row := func(onHost string) string {
		return `{image: dev.local/shell, suffix: .txt, run: [/app], files: {
			find.sh: 'if test -e /app; then echo version 2.0; else ` + onHost + `; fi',
			compile.sh: 'read -r line <main.txt; echo "$line, built in $PWD with $FLAVOUR" >built.txt'}}`
	}
	for name, c := range map[string]struct {
		row  string
		args []string
	}{"no toolchain": {row("false"), nil}, "forced": {row("echo version 1.0"), []string{"--runtime-images"}}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := ownServer(t, c.args...)
			u.loadShellImage("dev.local/shell")
			output, _ := u.tryConfigure("config-runtimes", "text", "{imag: x}")
			contains(t, output, "unknown field")
			u.configure("config-runtimes", "text", c.row)
			u.until("the server has the runtime", func() bool { return strings.Contains(u.run("rouse", "get-server-config"), "text") })

			u.apply(functionOf("note", "text", "hello\n", "deployment: {spec: {template: {spec: {containers: [{env: [{name: FLAVOUR, value: salt}]}]}}}}"))
			equal(t, "the built file", u.get("note", "/read?path=/kubeless/built.txt"), "hello, built in /kubeless with salt\n")
			equal(t, "the user", u.get("note", "/user"), "1000:1000")
			if built := u.storedFunction("note").Status.Build; built.Toolchain != functions.ToolchainImage || built.Version != "2.0" {
				t.Errorf("the build is %+v", built)
			}

			u.configure("config-runtimes", "text", strings.Replace(c.row, "built in", "rebuilt in", 1))
			u.untilAnswer("note", "/read?path=/kubeless/built.txt", "hello, rebuilt in /kubeless with salt\n")
		})
	}
}

func TestAFunctionWithAnImageIsNotBuilt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply("apiVersion: kubeless.io/v1beta1\nkind: Function\nmetadata: {name: boxed}\nspec: {deployment: {spec: {template: {spec: {containers: [{image: " + appImage + "}]}}}}}")
	equal(t, "the port", u.get("boxed", "/env?name=FUNC_PORT"), "8080")
}
