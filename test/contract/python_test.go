package contract_test

import (
	"bytes"
	"mime/multipart"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var pythonDialect = dialect{
	Runtime: "python", Others: []string{"python2.7", "python3.4", "python3.6", "python3.7", "python3.8"},
	Dir: "python/contract", Handler: "main.handler",
	Hello: "# A comment.\ndef handler(event, context):\n    return 'hello'\n",
	Program: map[string]string{"main.py": `import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(os.environ["GREETING"].encode())
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
`},
	Command:   "python main.py",
	BodyLimit: 100 << 20, Label: `{method="POST"}`, ParsesJSON: true,
}

func TestPythonContract(t *testing.T) { checkContract(t, pythonDialect) }

func TestPythonResults(t *testing.T) {
	i := deploy(t, function{Runtime: "python", Handler: "main.handler", Dir: "python/features"})
	const html, json = "text/html; charset=UTF-8", "application/json"
	for _, c := range []struct{ result, kind, body string }{
		{`"ü"`, html, "ü"},
		{`b"\xff"`, html, "\xff"},
		{`None`, html, ""},
		{`{"a": [1]}`, json, `{"a": [1]}`},
		{`["a", "b"]`, json, `["a", "b"]`},
		{`0`, json, "0"},
		{`iter(["a", "", b"b"])`, html, "ab"},
		{`iter([])`, html, ""},
		{`io.BytesIO(b"x" * 70000)`, html, strings.Repeat("x", 70000)},
	} {
		got := i.send(t, "POST", "/evaluate", c.result)
		if got.want(t, 200, c.body); got.Header.Get("Content-Type") != c.kind {
			t.Errorf("%s has the type %q, want %q", c.result, got.Header.Get("Content-Type"), c.kind)
		}
	}
	for _, result := range []string{"object()", "sys.exit(1)", "(1 / 0 for _ in 'a')"} {
		i.send(t, "POST", "/evaluate", result).want(t, 500, "Internal Server Error")
	}
	if got := i.send(t, "POST", "/header", "a,b"); !slices.Equal(got.Header["X-Note"], []string{"a", "b"}) || !slices.Equal(got.Header["Content-Type"], []string{"text/csv"}) {
		t.Errorf("the headers are %v", got.Header)
	}
	i.send(t, "POST", "/header", "a\r\nX-Other: b").want(t, 500, "Internal Server Error")
	i.send(t, "POST", "/data", "[1]", "Content-Type", "application/json; charset=utf-8").want(t, 200, "[1]")
	if got := i.send(t, "POST", "/data", "{", "Content-Type", json); got.Status != 500 || !strings.Contains(got.Body, "not valid JSON") {
		t.Errorf("malformed JSON got %d %q", got.Status, got.Body)
	}
	checkPythonRequest(t, i)
}

// checkPythonRequest holds for Bottle's request and for the runtime's own.
func checkPythonRequest(t *testing.T, i *instance) {
	for expression, want := range map[string]string{
		`request.query.getall("a")`:              "['1', '2']",
		`request.query.absent, request.params.a`: "('', '2')",
		`request.headers["x-NOTE"]`:              "hi",
		`request.get_header("absent", "no")`:     "no",
		`request.get_cookie("b")`:                "2",
		`request.url`:                            "http://function.test/evaluate?a=1&a=2",
		`request.body.read(5), request.json`:     "(b'str((', None)",
	} {
		i.send(t, "POST", "/evaluate?a=1&a=2", "str(("+expression+"))", "X-Note", "hi", "Cookie", "a=1; b=2").want(t, 200, want)
	}
	var body bytes.Buffer
	form, folder, content := multipart.NewWriter(&body), t.TempDir(), "\x00\xff\r\n--\r\n\n"
	must(t, form.WriteField("note", "saved"))
	file, _ := form.CreateFormFile("file", "../my file.bin")
	_, _ = file.Write([]byte(content))
	must(t, form.Close())
	i.send(t, "POST", "/upload?folder="+url.QueryEscape(folder), body.String(), "Content-Type", form.FormDataContentType()).want(t, 200, "saved my-file.bin")
	if saved, err := os.ReadFile(filepath.Join(folder, "my-file.bin")); string(saved) != content {
		t.Errorf("saved %q, %v", saved, err)
	}
}

func TestPythonAsyncCallsShareALoop(t *testing.T) {
	i := deploy(t, pythonDialect.single(`import asyncio, sys
events = []
async def handler(event):
    if event["data"] == b"exit":
        sys.exit(1)
    if event["data"] == b"wait":
        events.append(asyncio.Event())
        print("waiting")
        await events[0].wait()
    events[0].set()
    return event["data"]
`))
	w := i.connect(t)
	w.request(t, "POST", "/", "wait")
	i.awaitLog(t, "waiting", 1)
	i.ask(t, "exit").want(t, 500, "Internal Server Error")
	i.ask(t, "set").want(t, 200, "set")
	w.reply(t, "POST").want(t, 200, "wait")
}

func TestPythonRunsTheLoopOfItsModule(t *testing.T) {
	deploy(t, pythonDialect.single(`import asyncio
loop = asyncio.new_event_loop()
asyncio.set_event_loop(loop)
async def handler():
    return await loop.run_in_executor(None, str, "done")
`)).ask(t, "").want(t, 200, "done")
}

func TestPythonModuleMayHaveAnyName(t *testing.T) {
	for _, module := range []string{"test", "time", "threading", "serve", "hello-world"} {
		deploy(t, function{Runtime: "python", Handler: module + ".handler", Files: map[string]string{"": pythonDialect.Hello}}).ask(t, "").want(t, 200, "hello")
	}
	files := map[string]string{"app/__init__.py": "from .hello import *", "app/hello.py": pythonDialect.Hello, "old.py": "\nprint 'x'"}
	i := deploy(t, function{Runtime: "python", Handler: "app.handler", Files: files})
	i.ask(t, "").want(t, 200, "hello")
	wantParts(t, strings.Join(i.Warnings, "\n"), "old.py, line 2")
}

func TestPythonModuleDoesNotHideALibrary(t *testing.T) {
	const source = `from __future__ import annotations
import dataclasses, pickle, words
from email.utils import quote
@dataclasses.dataclass
class Note:
    text: str
async def handler(event):
    return [pickle.loads(pickle.dumps(Note(quote(words.TEXT)))).text, event["data"]]
`
	file, content := wheel(t, "words", "TEXT = 'hello'")
	for _, module := range []string{"json", "email", "logging", "time", "words"} {
		t.Run(module, func(t *testing.T) {
			files := map[string]string{module + ".py": source, file: content, "requirements.txt": file}
			deploy(t, function{Runtime: "python", Handler: module + ".handler", Files: files, Env: withoutPyPI}).
				ask(t, "1", "Content-Type", "application/json").want(t, 200, `["hello", 1]`)
		})
	}
}

func TestPythonHandlerMayStartProcesses(t *testing.T) {
	i := deploy(t, pythonDialect.single(`import multiprocessing, time
def work(pipe):
    pipe.send("working")
    time.sleep(600)
def handler(event):
    context = multiprocessing.get_context(event["data"].decode())
    ours, theirs = context.Pipe()
    child = context.Process(target=work, args=[theirs])
    child.start()
    theirs.close()
    said = ours.recv()
    child.terminate()
    child.join()
    return [said, child.exitcode]
`))
	for _, method := range []string{"fork", "spawn"} {
		i.ask(t, method).want(t, 200, `["working", -15]`)
	}
}

func TestPythonIdleConnectionHoldsNoBody(t *testing.T) {
	i := deploy(t, pythonDialect.single("class Body(bytes):\n    def __del__(self): print('freed')\ndef handler(event):\n    event['extensions']['request']._message.headers['x'] = Body()\n"))
	w := i.connect(t)
	w.request(t, "POST", "/", "large")
	w.reply(t, "POST").want(t, 200, "")
	i.awaitLog(t, "freed", 1)
}

func TestPythonGeneratorSetsItsStatus(t *testing.T) {
	deploy(t, pythonDialect.single("def handler(event):\n    event['extensions']['response'].status = 201\n    yield 'ma'\n    yield 'de'\n")).ask(t, "").want(t, 201, "made")
}

func TestPythonSettings(t *testing.T) {
	f := pythonDialect.single("import time\ninside = []\ndef handler():\n    inside.append(1)\n    time.sleep(0.05)\n    return [len(inside), inside.pop()]\n")
	f.Env = []string{"FUNC_MEMFILE_MAX=4", "CHERRYPY_NUMTHREADS=1"}
	i := deploy(t, f)
	wires := []wire{i.connect(t), i.connect(t), i.connect(t)}
	for _, w := range wires {
		w.request(t, "POST", "/", "four")
	}
	for _, w := range wires {
		w.reply(t, "POST").want(t, 200, "[1, 1]")
	}
	wires[0].write(t, postHead+"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n2\r\nde\r\n0\r\n\r\n")
	wires[0].reply(t, "POST").want(t, 413, "The body is over 4 bytes: send less, or raise FUNC_MEMFILE_MAX.\n")
	f.Env = []string{"FUNC_MEMFILE_MAX=10M"}
	wantParts(t, refused(t, f), "FUNC_MEMFILE_MAX is '10M'")
}

func TestPythonSaysWhyItCannotStart(t *testing.T) {
	message := refused(t, pythonDialect.single("\nimport absent\n"+pythonDialect.Hello))
	wantParts(t, message, `File "main.py", line 2`, "No module named 'absent'", "requirements.txt")
	if message = refused(t, pythonDialect.single("raise ValueError('é' * 5000)\n"+pythonDialect.Hello)); len(message) > 900 {
		t.Errorf("the message has %d bytes", len(message))
	}
	files := map[string]string{"a.py": "", "b.py": ""}
	wantParts(t, refused(t, function{Runtime: "python", Handler: "main.handler", Files: files}), "main.py is not at the top")
	wantParts(t, refused(t, function{Runtime: "python", Files: files}), "nothing to run")
}
