package contract_test

import (
	"testing"

	"rouse.dev/rouse/internal/testenv"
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

func TestPythonContract(t *testing.T) {
	testenv.Tool(t, "python3")
	checkContract(t, pythonDialect)
}
