package contract_test

import (
	"bytes"
	"compress/gzip"
	"net"
	"net/url"
	"strings"
	"testing"
)

const nodeProgram = "require('http').createServer((_, response) => response.end(process.env.GREETING)).listen(process.env.PORT, '127.0.0.1');\n"

var nodeDialect = dialect{
	Runtime: "node", Others: []string{"nodejs", "nodejs6", "nodejs8", "nodejs10", "nodejs12", "nodejs14"},
	Dir: "node/contract", Handler: "main.handler",
	Hello:   "// A comment.\nexports.handler = () => 'hello';\n",
	Program: map[string]string{"main.js": nodeProgram}, Command: "node main.js",
	BodyLimit: 1 << 20, Label: `{method="main-POST"}`, ParsesJSON: true, CORS: true, StrictURL: true,
}

func TestNodeContract(t *testing.T) { checkContract(t, nodeDialect) }

// evaluating is the path at which node/features answers with an expression.
func evaluating(expression string) string { return "/?do=" + url.QueryEscape(expression) }

func TestNodeResults(t *testing.T) {
	checkNodeResults(t, deploy(t, function{Runtime: "node", Handler: "main.handler", Dir: "node/features"}))
}

// checkNodeResults holds with Express and without.
func checkNodeResults(t *testing.T, i *instance) {
	const json = "application/json; charset=utf-8"
	for _, c := range []struct{ result, kind, body string }{
		{`'ü'`, "", "ü"},
		{`undefined`, "", ""},
		{`1.5`, "", "1.5"},
		{`null`, json, "null"},
		{`Promise.resolve({statusCode: 404})`, json, `{"statusCode":404}`},
		{`Buffer.from('a')`, json, `{"type":"Buffer","data":[97]}`},
		{`response.send(Buffer.from('a')), 'ignored'`, "application/octet-stream", "a"},
		{`response.send('a')`, "text/html; charset=utf-8", "a"},
		{`response.json([1])`, json, "[1]"},
		{`response.write('a'), 'b'`, "", "ab"},
		{`[request.is('text/*') && true, request.is('json')]`, json, "[true,false]"},
	} {
		got := i.send(t, "POST", evaluating(c.result), "x")
		if got.want(t, 200, c.body); got.Header.Get("Content-Type") != c.kind {
			t.Errorf("%s has the type %q, want %q", c.result, got.Header.Get("Content-Type"), c.kind)
		}
	}
	for _, result := range []string{
		`throw null`,
		`Promise.reject(new Error('x'))`,
		`response.set('X-Note', 'a\r\nb')`,
		`response.set('Content-Length', '1'); 1n`,
		`response.statusMessage = 'two\nlines'`,
		`response.status(102); 'no final answer'`,
		`new Promise(() => setTimeout(() => { throw new Error('x') }))`,
	} {
		i.send(t, "GET", evaluating(result), "").want(t, 500, "Internal Server Error")
	}
	i.send(t, "GET", evaluating(`Promise.reject('stray'); setTimeout(() => { throw 'late' }, 5); 'done'`), "").want(t, 200, "done")
	i.awaitLog(t, "stray", 1)
	i.awaitLog(t, "late", 1)

	w := i.connect(t)
	w.request(t, "GET", evaluating(`new Promise((end) => response.on('close', end).write('a', () => console.log('streaming'))).then(() => console.log('closed'))`), "")
	i.awaitLog(t, "streaming", 1)
	must(t, w.Conn.(*net.TCPConn).CloseWrite())
	i.awaitLog(t, "closed", 1)

	data := evaluating("require('util').inspect(event.data)")
	i.send(t, "GET", data, "").want(t, 200, "{}")
	i.send(t, "POST", data, "").want(t, 200, "<Buffer >")
	i.send(t, "POST", data, "[1]", "Content-Type", json).want(t, 200, "[ 1 ]")
	i.send(t, "POST", data, gzipped("small"), "Content-Encoding", "gzip").want(t, 200, "'small'")
	wantParts(t, i.send(t, "POST", data, gzipped(strings.Repeat("x", 2<<20)), "Content-Encoding", "gzip").Body, "raise REQ_MB_LIMIT")
	wantParts(t, i.send(t, "POST", data, "plain", "Content-Encoding", "gzip").Body, "cannot be read")
	wantParts(t, i.send(t, "POST", data, "{", "Content-Type", json).Body, "not valid JSON")
	i.send(t, "POST", evaluating("require('stream/consumers').text(request)"), "unread", "Content-Type", "multipart/form-data; boundary=x").want(t, 200, "unread")
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func TestNodeModules(t *testing.T) {
	for name, files := range map[string]map[string]string{
		"a function":     {"main.js": "module.exports = () => 'hello'"},
		"a lone module":  {"main.js": savedOnWindows("import os from 'os';\nexport const handler = () => 'hello'")},
		"a minified one": {"main.js": "var a=()=>'hello';export{a as handler};"},
		"a typed module": {"main.js": "export default { handler: () => 'hello' }", "package.json": `{"type": "module"}`},
		"an await":       {"main.mjs": "const { text } = await import('./text.mjs');\nexport default () => text", "text.mjs": "export const text = 'hello'"},
	} {
		t.Run(name, func(t *testing.T) {
			deploy(t, function{Runtime: "node", Handler: "main.handler", Files: files}).ask(t, "").want(t, 200, "hello")
		})
	}
}

func TestNodeBodyLimitIsASetting(t *testing.T) {
	f := nodeDialect.single("exports.handler = (event) => event.data.length")
	f.Env = []string{"REQ_MB_LIMIT=2"}
	deploy(t, f).ask(t, strings.Repeat("x", 2<<20)).want(t, 200, "2097152")
	f.Env = []string{"REQ_MB_LIMIT=2mb"}
	wantParts(t, refused(t, f), "REQ_MB_LIMIT must be a number")
}

func TestNodeStartScript(t *testing.T) {
	for greeting, script := range map[string]string{"direct": "node lib/web.js", "through": "GREETING=through node lib/web.js"} {
		files := map[string]string{"package.json": `{"scripts": {"start": "` + script + `"}}`, "lib/web.js": nodeProgram}
		deploy(t, function{Runtime: "node", Files: files, Env: []string{"GREETING=direct"}}).ask(t, "").want(t, 200, greeting)
	}
}

func TestNodeMainNeedsNoSuffix(t *testing.T) {
	files := map[string]string{"package.json": `{"main": "lib/web"}`, "lib/web.js": nodeProgram}
	deploy(t, function{Runtime: "node", Files: files, Env: []string{"GREETING=main"}}).ask(t, "").want(t, 200, "main")
}

func TestNodeSaysWhyItCannotStart(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"main.js:2":                       {"main.js": "export const handler = 1;\n)"},
		"main.js:3":                       {"main.js": "\n\nrequire('absent')"},
		"Add its package to package.json": {"main.js": "require('absent')"},
		"helper.js:2":                     {"main.js": "require('./helper')", "helper.js": "\n)"},
		"helper.mjs:2":                    {"main.mjs": "import './helper.mjs'", "helper.mjs": "\n)"},
		"It exports: other":               {"main.js": "exports.other = () => {}"},
		"main.js is not at the top":       {"src/main.js": "", "README": ""},
		"never finishes":                  {"main.js": "export const handler = await new Promise(() => {})"},
		"package.json":                    {"main.js": "", "package.json": "{,}"},
	} {
		wantParts(t, refused(t, function{Runtime: "node", Handler: "main.handler", Files: files}), want)
	}
	if message := refused(t, nodeDialect.single("throw new Error('é\\n'.repeat(5000))")); len(message) > 900 || !strings.Contains(message, "main.js:1") {
		t.Errorf("the message has %d bytes:\n%s", len(message), message)
	}
	wantParts(t, refused(t, function{Runtime: "node", Files: map[string]string{"a.js": "", "b.js": ""}}), "nothing to run")
}
