package contract_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"
	"testing/fstest"
)

// npmTarball packs a folder, without the packages inside it.
func npmTarball(t *testing.T, tree fs.FS, dir string) string {
	files := fstest.MapFS{}
	must(t, fs.WalkDir(tree, dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			file := &fstest.MapFile{Mode: 0o644}
			files["package"+strings.TrimPrefix(name, dir)] = file
			file.Data, err = fs.ReadFile(tree, name)
		}
		return err
	}))
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	must(t, writer.AddFS(files))
	must(t, writer.Close())
	return gzipped(archive.String())
}

// npmRegistry serves every package in a tree, and returns its address.
func npmRegistry(t *testing.T, tree fs.FS) string {
	versions, tarballs := map[string]map[string]any{}, map[string]string{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch name := r.URL.Path[1:]; {
		case tarballs[name] != "":
			_, _ = w.Write([]byte(tarballs[name]))
		case versions[name] != nil:
			_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": versions[name]})
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	must(t, fs.WalkDir(tree, ".", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(file) != "package.json" {
			return err
		}
		var manifest map[string]any
		text, _ := fs.ReadFile(tree, file)
		must(t, json.Unmarshal(text, &manifest))
		name, version := fmt.Sprint(manifest["name"]), fmt.Sprint(manifest["version"])
		if versions[name] == nil {
			versions[name] = map[string]any{}
		}
		tarball := name + "/-/" + version + ".tgz"
		manifest["dist"] = map[string]string{"tarball": "http://" + server.Listener.Addr().String() + "/" + tarball}
		versions[name][version], tarballs[tarball] = manifest, npmTarball(t, tree, path.Dir(file))
		return nil
	}))
	server.Start()
	return server.URL
}

// versionTellers are packages that export their own version.
func versionTellers(name string, versions ...string) fstest.MapFS {
	tree := fstest.MapFS{}
	for _, version := range versions {
		tree[version+"/package.json"] = &fstest.MapFile{Data: fmt.Appendf(nil, `{"name": %q, "version": %q}`, name, version)}
		tree[version+"/index.js"] = &fstest.MapFile{Data: fmt.Appendf(nil, "module.exports = %q", version)}
	}
	return tree
}

func TestNodeInstallsOnce(t *testing.T) {
	f := function{Runtime: "node", Handler: "main.handler", Dir: "node/deps", Namespace: "node-once", Env: []string{"NPM_REGISTRY=http://127.0.0.1:1"}}
	deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")
	f.Files = map[string]string{"main.js": "exports.handler = () => require('installed-greeting').toUpperCase()"}
	second := deploy(t, f)
	second.ask(t, "").want(t, 200, "HELLO FROM A DEPENDENCY")
	wantParts(t, second.BuildOutput, "nothing to install")
}

func TestNodeInstallsAChangedTarball(t *testing.T) {
	for _, version := range []string{"1.0.0", "2.0.0"} {
		deploy(t, function{Runtime: "node", Handler: "main.handler", Files: map[string]string{
			"main.js":      "exports.handler = () => require('teller')",
			"package.json": savedOnWindows(`{"dependencies": {"teller": "./teller.tgz"}}`),
			"teller.tgz":   npmTarball(t, versionTellers("teller", version), version),
		}}).ask(t, "").want(t, 200, version)
	}
}

func TestNodeKeepsWhatAnInstallMakesOutsideNodeModules(t *testing.T) {
	env := []string{"NPM_REGISTRY=" + npmRegistry(t, versionTellers("teller", "1.0.0", "2.0.0"))}
	for name, files := range map[string]map[string]string{
		"a local package's own version": {
			"package.json":       `{"dependencies": {"teller": "2.0.0", "local": "file:local"}}`,
			"local/package.json": `{"name": "local", "version": "1.0.0", "dependencies": {"teller": "1.0.0"}}`,
			"local/index.js":     "module.exports = require('teller')",
		},
		"a local package's script": {
			"package.json":       `{"dependencies": {"local": "file:local"}}`,
			"local/package.json": `{"name": "local", "version": "1.0.0", "scripts": {"postinstall": "cp version.json made.json && ln -sf made.json index.json"}}`,
			"local/version.json": `"1.0.0"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			files["main.js"] = "exports.first = exports.second = () => require('./local')"
			deploy(t, function{Runtime: "node", Handler: "main.first", Files: files, Env: env}).ask(t, "").want(t, 200, "1.0.0")
			second := deploy(t, function{Runtime: "node", Handler: "main.second", Files: files, Env: env})
			second.ask(t, "").want(t, 200, "1.0.0")
			wantParts(t, second.BuildOutput, "nothing to install")
		})
	}
}

func TestNodeRegistrySettings(t *testing.T) {
	registry, empty := npmRegistry(t, versionTellers("@team/teller", "1.0.0", "1.1.0")), npmRegistry(t, fstest.MapFS{})
	const needs = `"dependencies": {"@team/teller": "^1.0.0"}`
	lock := `{"lockfileVersion": 3, "packages": {"": {` + needs + `}, "node_modules/@team/teller": {"version": "1.0.0"}}}`
	for name, c := range map[string]struct {
		env                 []string
		file, content, want string
	}{
		"registry": {[]string{"NPM_REGISTRY=" + registry}, "README", "", "1.1.0"},
		"scope":    {[]string{"NPM_REGISTRY=" + registry, "NPM_SCOPE=@team", "NPM_CONFIG_EXTRA=registry=" + empty}, "README", "", "1.1.0"},
		"extra":    {[]string{"NPM_REGISTRY=" + empty, "NPM_CONFIG_EXTRA=@team:registry " + registry + " foo:bar"}, "README", "", "1.1.0"},
		"npmrc":    {[]string{"NPM_REGISTRY=" + empty}, ".npmrc", savedOnWindows("registry=" + registry + "\n"), "1.1.0"},
		"lock":     {[]string{"NPM_REGISTRY=" + registry}, "package-lock.json", lock, "1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"main.js": "exports.handler = () => require('@team/teller')", "package.json": "{" + needs + "}", c.file: c.content}
			deploy(t, function{Runtime: "node", Handler: "main.handler", Files: files, Env: c.env, Namespace: "node-" + name}).ask(t, "").want(t, 200, c.want)
		})
	}
	f := nodeDialect.single(nodeDialect.Hello)
	f.Deps, f.Env = "{"+needs+"}", []string{"NPM_REGISTRY=" + empty}
	wantParts(t, refused(t, f), "404", "@team/teller")
}

func TestNodeInstallsExpress(t *testing.T) {
	env := []string{"NPM_REGISTRY=" + npmRegistry(t, os.DirFS(fetched(t, "npm/express/node_modules")))}
	i := deploy(t, function{Runtime: "nodejs14", Handler: "main.handler", Dir: "node/features", Env: env})
	if len(i.Warnings) > 0 {
		t.Fatalf("it warns: %q\n%s", i.Warnings, i.BuildOutput)
	}
	checkNodeResults(t, i)
	i.send(t, "GET", evaluating("response.status(418).type('txt').send(request.query.a.b + request.hostname)")+"&a[b]=c.", "").want(t, 418, "c.function.test")

	lazy := function{Runtime: "nodejs14", Handler: "main.handler", Env: env, Files: map[string]string{
		"main.js": "exports.handler = (event) => (event.data === 'use' && event.extensions.response, require.resolve('express') in require.cache)",
	}}
	i = deploy(t, lazy)
	i.ask(t, "leave").want(t, 200, "false")
	i.ask(t, "use").want(t, 200, "true")

	// The defaults are in the cache by now.
	versioned := nodeDialect
	versioned.Runtime = "nodejs14"
	checkCalls(t, versioned)
}

func TestNodeWithoutExpress(t *testing.T) {
	i := deploy(t, function{Runtime: "nodejs14", Handler: "main.handler", Dir: "node/contract", Env: []string{"NPM_REGISTRY=http://127.0.0.1:1"}, Namespace: "node-offline"})
	i.ask(t, "status").want(t, 201, "made")
	if !strings.Contains(i.BuildOutput, "The toolchain has express@4") {
		wantParts(t, strings.Join(i.Warnings, "\n"), "express@4 could not be installed")
	}
}
