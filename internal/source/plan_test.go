package source_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/source"
)

var runtimes = []functions.Runtime{
	{Name: "bun", Plain: true, Suffix: ".js", DependencyFile: "package.json"},
	{Name: "dotnet", Plain: true, Suffix: ".cs", DependencyFile: "project.csproj"},
	{Name: "go", Plain: true, Suffix: ".go", DependencyFile: "go.mod"},
	{Name: "java", Plain: true, Suffix: ".java", DependencyFile: "pom.xml"},
	{Name: "node", Plain: true, Suffix: ".js", DependencyFile: "package.json"},
	{Name: "nodejs", Plain: true, Suffix: ".js", DependencyFile: "package.json"},
	{Name: "perl", Plain: true, Suffix: ".pl"},
	{Name: "php", Plain: true, Suffix: ".php", DependencyFile: "composer.json"},
	{Name: "python", Plain: true, Suffix: ".py", DependencyFile: "requirements.txt"},
	{Name: "python3.8", Suffix: ".py", DependencyFile: "requirements.txt"},
	{Name: "ruby", Plain: true, Suffix: ".rb", DependencyFile: "Gemfile"},
}

const pyFoo = "def foo(event, context):\n  pass\n"

func TestPlan(t *testing.T) {
	type files = []string
	stored := func(runtime, handler string) source.Hints {
		return source.Hints{Stored: functions.FunctionSpec{Runtime: runtime, Handler: handler}}
	}
	for _, c := range []struct {
		files files // one alone is deployed as a file, and more as a folder
		hints source.Hints
		want  string // the runtime and the handler, or a part of the error
	}{
		{files: files{"a.py", "\ufeff" + strings.ReplaceAll(pyFoo, "\n", "\r\n")}, want: "^python a.foo$"},
		{files: files{"a.py", pyFoo + "async def handler(e, c): pass"}, want: "^python a.handler$"},
		{files: files{"a.py", "def add(a, b): pass\ndef run(\n  event: dict[str, int],\n  context,\n): pass"}, want: "^python a.run$"},
		{files: files{"my app.v2.py", pyFoo}, want: "^python my_app_v2.foo$"},
		{files: files{"a.py", pyFoo + "def bar(event, context): pass"}, want: "a.foo a.bar; choose one with --handler"},
		{files: files{"a.py", "def foo(event, context:\n  return 1"}, want: "^python a.foo$"},
		{files: files{"a.py", "deff foo(event, context):"}, want: "^python a.handler$"},
		{files: files{"a.py", "def app(environ, start): pass\nserve(os.environ['PORT'])"}, want: "^python $"},
		{files: files{"a.py", pyFoo + "port = os.environ['PORT']"}, want: "^python a.foo$"},
		{files: files{"a.js", "function add(a, b) {}\nmodule.exports = {\n  foo: function (e, c) { if (a, b) {} }\n}"}, want: "^node a.foo$"},
		{files: files{"a.js", "module.exports = { async foo(event, context) {} }"}, want: "^node a.foo$"},
		{files: files{"a.js", "const foo = async ({data, x}, context) => 1\nmodule.exports = {foo}"}, want: "^node a.foo$"},
		{files: files{"a.js", "exports.foo = event => 1"}, want: "^node a.foo$"},
		{files: files{"a.js", "module.exports = (e, c) => 1"}, want: "^node a.handler$"},
		{files: files{"a.js", "module.exports = {foo: require('./b').foo}"}, want: "^node a.foo$"},
		{files: files{"a.js", "function foo(e, c) {}\nmodule.exports = foo\n"}, want: "^node a.handler$"},
		{files: files{"a.mjs", "export async function foo(event, context) {}"}, want: "^node a.foo$"},
		{files: files{"a.js", "function handler(req, res) {}\nhttp.createServer(handler).listen(process.env.PORT)"}, want: "^node $"},
		{files: files{"a.go", "package kubeless\nfunc add(a, b int) {}\nfunc foo(e functions.Event, c functions.Context) (string, error) {}"}, want: "^go a.foo$"},
		{files: files{"a.go", "package main\nfunc main() {}"}, want: "^go $"},
		{files: files{"a.java", "public class Hello {\n  public String foo(io.kubeless.Event e, io.kubeless.Context c) {}\n}"}, want: "^java Hello.foo$"},
		{files: files{"a.cs", "public class module\n{\n  public async Task<object> Run(Event e, Context c) {}\n}"}, want: "^dotnet module.Run$"},
		{files: files{"a.rb", "def one(a)\nend\ndef foo event, context\nend"}, want: "^ruby a.foo$"},
		{files: files{"a.php", "<?php\nfunction foo() {}"}, want: "^php a.foo$"},
		{files: files{"a.pl", "sub handler {}"}, want: "^perl a.handler$"},
		{files: files{"a.txt", pyFoo}, want: "--runtime one of dotnet, go"},
		{files: files{"a.txt", pyFoo}, hints: source.Hints{Runtime: "python3.8"}, want: "^python3.8 a.foo$"},
		{files: files{"a.py", pyFoo}, hints: source.Hints{Runtime: "cobol"}, want: `no runtime "cobol"`},
		{files: files{"a.py", pyFoo}, hints: source.Hints{Handler: new("bar")}, want: "^python a.bar$"},
		{files: files{"a.py", pyFoo}, hints: source.Hints{Handler: new("")}, want: "^python $"},

		{files: files{"a.py", pyFoo + "def handler(e, c): pass"}, hints: stored("python3.8", "a.foo"), want: "^python3.8 a.foo$"},
		{files: files{"a.py", pyFoo + "bar = wrap(foo)"}, hints: stored("python", "a.bar"), want: "^python a.bar$"},
		{files: files{"a.py", "deff bar(event, context):"}, hints: stored("python", "a.bar"), want: "^python a.bar$"},
		{files: files{"a.py", "# the handler\n" + pyFoo}, hints: stored("python", "a.handler"), want: "^python a.foo$"},
		{files: files{"a.py", pyFoo}, hints: stored("python", ""), want: "^python a.foo$"},
		{files: files{"a.py", "serve(8080)"}, hints: stored("python", ""), want: "^python $"},
		{files: files{"a.py", pyFoo}, hints: stored("node", "a.bar"), want: "^python a.foo$"},

		{files: files{"lib.py", "def add(a, b): pass", "web.py", pyFoo, "test_web.py", pyFoo}, want: "^python web.foo$"},
		{files: files{"a.py", pyFoo, "requirements.txt", "", "tool.js", "x"}, want: "^python a.foo$"},
		{files: files{"a.py", pyFoo, "tool.js", "x"}, want: `node \(tool.js\) or python \(a.py\); choose with --runtime`},
		{files: files{"a.py", pyFoo, "Procfile", "web: python a.py"}, want: "^python $"},
		{files: files{"package.json", `{"scripts": {"start": "node src/a.js"}}`, "a.js", "exports.foo = (e, c) => 1"}, want: "^node $"},
		{files: files{"go.mod", "module a", "cmd/a/main.go", "package main"}, want: "^go $"},
		{files: files{"app.rb", "TCPServer.new(ENV['PORT'])", "Gemfile", ""}, want: "^ruby $"},
		{files: files{"public/index.php", "<?php echo 1;", "composer.json", "{}"}, want: "^php $"},
		{files: files{"public/index.php", "<?php echo 1;", "README.md", ""}, want: "^php $"},
		{files: files{"index.php", "<?php echo 1;"}, want: "^php $"},
		{files: files{"lib.py", "x", "main.py", "deff"}, want: "^python main.handler$"},
		{files: files{"a.py", "x", "b.py", "x"}, want: "--handler MODULE.FUNCTION"},
		{files: files{"a.py", "x", "b.py", pyFoo}, hints: source.Hints{Handler: new("foo")}, want: "^python b.foo$"},
		{files: files{"a.zip", zipped("a.py", pyFoo, "lib/b.py", pyFoo)}, want: "^python a.foo$"},
		{files: files{"a.zip", zipped("app/a.py", pyFoo)}, want: "not in a subfolder"},
		{files: files{"a.zip", "not a zip"}, want: "cannot read a.zip"},
		{files: files{"oci-layout", "{}", "index.json", "{}"}, want: "rouse image load"},
	} {
		path := write(t.TempDir(), c.files...)
		if len(c.files) == 2 {
			path = filepath.Join(path, c.files[0])
		}
		c.hints.Runtimes = runtimes
		plan, err := open(t, path).Plan(c.hints)
		got := plan.Runtime.Name + " " + plan.Handler
		if err != nil {
			got = err.Error()
		}
		if !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%q: got %q, want %q", c.files, got, c.want)
		}
	}
}
