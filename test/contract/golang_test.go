package contract_test

import (
	"archive/zip"
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

const goImport = "import \"github.com/kubeless/kubeless/pkg/functions\"\n"

// goHandler is a file whose handler, on line 4, answers an expression.
func goHandler(name, imports, answer string) string {
	return "package " + name + "\n" + goImport + imports + "\nfunc Handler(functions.Event, functions.Context) (string, error) { return " + answer + ", nil }\n"
}

// goOffline has no proxy to turn to.
func goOffline(handler string, files map[string]string) function {
	return function{Runtime: "go", Handler: handler, Files: files, Env: []string{"GOPROXY=off"}}
}

const goProgram = `package main

import ("net/http"; "os")

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { w.Write([]byte(os.Getenv("GREETING"))) })
	panic(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
`

func TestGoContract(t *testing.T) {
	checkContract(t, dialect{
		Runtime: "go", Others: []string{"go1.10", "go1.11", "go1.12", "go1.13", "go1.14"},
		Dir: "golang/contract", Handler: "main.handler",
		Hello:   strings.Replace(goHandler("kubeless", "", `"hello"`), "Handler", "handler", 1),
		Program: map[string]string{"go.mod": "module example.test/app\n", "cmd/web/main.go": goProgram}, Command: "web",
		BodyLimit: 100 << 20, Label: `{method="POST"}`, CORS: true,
	})
}

func TestGoResults(t *testing.T) {
	// With this version, recover cannot tell panic(nil) from no panic.
	i := deploy(t, function{Runtime: "go1.13", Handler: "main.handler", Dir: "golang/contract", Deps: "module function\ngo 1.13\n", Env: []string{"FUNC_TIMEOUT=1", "REQ_MB_LIMIT=0.001"}})
	i.ask(t, "error").want(t, 500, "Error: no luck")
	i.ask(t, "refuse").want(t, 403, "Error: not you")
	i.ask(t, "exit").want(t, 500, "Error: Internal Server Error")
	i.ask(t, "nil").want(t, 500, "Error: Internal Server Error")
	i.ask(t, "write").want(t, 200, "written, returned")
	i.ask(t, "expire").want(t, 200, "context deadline exceeded")
	i.ask(t, "field=form", "Content-Type", "application/x-www-form-urlencoded").want(t, 200, "form")
	i.ask(t, strings.Repeat("x", 2000)).want(t, 413, "The request's body is too large: REQ_MB_LIMIT sets the limit.\n")
	i.awaitLog(t, "function/main.go:", 2)
}

func TestGoLayouts(t *testing.T) {
	const library = "package library\nconst Text = \"hello\"\n"
	plain, user := goHandler("kubeless", "", `"hello"`), goHandler("kubeless", `import "example.test/library"`, "library.Text")
	for name, c := range map[string]struct {
		files           map[string]string
		module, warning string
	}{
		"package main":      {files: map[string]string{"main.go": goHandler("main", "", `"hello"`)}},
		"a main of its own": {files: map[string]string{"main.go": goHandler("main", "", "text") + "var text string\nfunc init() { text = \"hello\" }\nfunc main() { panic(0) }\n"}},
		"a system's name":   {module: "push_ios", files: map[string]string{"": plain}},
		"a test's name":     {module: "load_test", files: map[string]string{"": plain}},
		"in a folder":       {module: "api/main", files: map[string]string{"api/main.go": goHandler("api", "", `"hello"`), "go.mod": ""}},
		"requires Kubeless": {files: map[string]string{"main.go": plain, "go.mod": savedOnWindows("module function\n\ngo 1.14\n\nrequire github.com/kubeless/kubeless v1.0.8\n")}},
		"packages of its own": {files: map[string]string{
			"main.go": goHandler("other", `import "example.test/app/internal/library"`, "library.Text"),
			"go.mod":  "module example.test/app\n", "internal/library/library.go": library,
		}},
		"vendor": {files: map[string]string{
			"main.go": user, "go.mod": "module function\ngo 1.24\nrequire example.test/library v1.0.0\n", "vendor/example.test/library/library.go": library,
			"vendor/modules.txt": "# example.test/library v1.0.0\n## explicit\nexample.test/library\n",
		}},
		"vendor with Kubeless": {files: map[string]string{
			"main.go": plain, "go.mod": "module function\ngo 1.24\nrequire github.com/kubeless/kubeless v1.0.8\n",
			"vendor/github.com/kubeless/kubeless/pkg/functions/old.go": "package functions\ntype Event struct{}\n",
			"vendor/modules.txt": savedOnWindows("# github.com/kubeless/kubeless v1.0.8\n## explicit; go 1.12\ngithub.com/kubeless/kubeless/pkg/functions\n")[3:],
		}},
		"Gopkg.toml as deps": {warning: "Gopkg.toml", files: map[string]string{"main.go": plain, "go.mod": "[[constraint]]\n  name = \"example.test/library\"\n"}},
		"Gopkg.toml and vendor": {warning: "Gopkg.toml", files: map[string]string{
			"main.go": user, "Gopkg.toml": "[prune]\n", "vendor/example.test/library/library.go": library,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.module == "" {
				c.module = "main"
			}
			i := deploy(t, goOffline(c.module+".Handler", c.files))
			i.ask(t, "").want(t, 200, "hello")
			if got := strings.Join(i.Warnings, "\n"); (got == "") != (c.warning == "") || !strings.Contains(got, c.warning) {
				t.Errorf("the warnings are %q, want %q", got, c.warning)
			}
		})
	}
	t.Run("replace", func(t *testing.T) {
		deploy(t, function{Runtime: "go", Handler: "main.handler", Dir: "golang/deps", Env: []string{"GOPROXY=off"}}).ask(t, "").want(t, 200, "hello from a dependency")
	})
}

func TestGoRefusals(t *testing.T) {
	for want, f := range map[string]function{
		"main.go:3: cannot use Handler":      goOffline("main.Handler", map[string]string{"main.go": "package kubeless\n\nfunc Handler() {}\n"}),
		"must be: func Other(":               goOffline("main.Other", map[string]string{"main.go": goHandler("kubeless", "", `""`)}),
		"main.go:1:1: expected 'package'":    goOffline("main.Handler", map[string]string{"main.go": "func Handler() {}\n"}),
		"supplies only pkg/functions":        goOffline("main.Handler", map[string]string{"main.go": goHandler("kubeless", `import _ "github.com/kubeless/kubeless/pkg/utils"`, `""`)}),
		"function/main.go:5":                 goOffline("main.Handler", map[string]string{"main.go": goHandler("kubeless", "", `""`) + "func init() { panic(1) }\n"}),
		"There is nothing to run":            goOffline("", map[string]string{"main.go": "package library\n"}),
		"There are several main packages":    goOffline("", map[string]string{"a/main.go": goProgram, "b/main.go": goProgram}),
		"an instance has no go command":      goOffline("", map[string]string{"main.go": goProgram, "Procfile": "web: go run .\n"}),
		"main.go:3:8: cannot find module pr": goOffline("main.Handler", map[string]string{"main.go": goHandler("kubeless", `import _ "example.test/absent"`, `""`)}),
	} {
		wantParts(t, refused(t, f), want)
	}
}

// goModule returns what a proxy has for a module with one package, whose constant Text is "fetched".
func goModule(t *testing.T, path, version, folder string) fstest.MapFS {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	file, err := writer.Create(path + "@" + version + folder + "/library.go")
	must(t, err)
	_, err = file.Write([]byte("package library\nconst Text = \"fetched\"\n"))
	must(t, err)
	must(t, writer.Close())
	return fstest.MapFS{
		path + "/@v/list":                 {Data: []byte(version + "\n")},
		path + "/@v/" + version + ".info": {Data: []byte(`{"Version": "` + version + `"}`)},
		path + "/@v/" + version + ".mod":  {Data: []byte("module " + path + "\n")},
		path + "/@v/" + version + ".zip":  {Data: archive.Bytes()},
	}
}

func TestGoLooksPastTheCacheForAPackage(t *testing.T) {
	path := "example.test/grown" + freePort(t)
	for _, module := range []struct{ path, version, folder string }{
		{path, "v1.0.0", ""},
		{path, "v1.1.0", "/later"},
		{path + "/nested", "v1.0.0", ""},
	} {
		proxy := httptest.NewServer(http.FileServerFS(goModule(t, module.path, module.version, module.folder)))
		t.Cleanup(proxy.Close)
		deploy(t, function{
			Runtime: "go", Handler: "main.Handler", Env: []string{"GOPROXY=" + proxy.URL, "GOSUMDB=off"},
			Files: map[string]string{"main.go": goHandler("kubeless", `import library "`+module.path+module.folder+`"`, "library.Text")},
		}).ask(t, "").want(t, 200, "fetched")
	}
}

func TestGoFetchesAModuleOnce(t *testing.T) {
	// The cache is shared, and must not have these modules from an earlier run.
	port := freePort(t)
	for name, required := range map[string]bool{"required": true, "imported": false} {
		t.Run(name, func(t *testing.T) {
			path := "example.test/" + name + port
			files := http.FileServerFS(goModule(t, path, "v1.2.3", ""))
			var requests atomic.Int32
			proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				files.ServeHTTP(w, r)
			}))
			defer proxy.Close()

			f := function{Runtime: "go1.14", Handler: "main.Handler", Env: []string{"GOPROXY=" + proxy.URL, "GOSUMDB=off"}}
			if required {
				f.Deps = "module function\n\ngo 1.14\n\nrequire " + path + " v1.2.3\n"
			}
			for _, edit := range []string{" first", " again"} {
				f.Files = map[string]string{"main.go": goHandler("kubeless", `import "`+path+`"`, `library.Text + "`+edit+`"`)}
				deploy(t, f).ask(t, "").want(t, 200, "fetched"+edit)
				if got := requests.Swap(0); (got > 0) != (edit == " first") {
					t.Errorf("the build%s made %d requests", edit, got)
				}
			}
		})
	}
}
