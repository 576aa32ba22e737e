package contract_test

import "testing"

const nodeProgram = "require('http').createServer((_, response) => response.end(process.env.GREETING)).listen(process.env.PORT, '127.0.0.1');\n"

var nodeDialect = dialect{
	Runtime: "node", Others: []string{"nodejs", "nodejs6", "nodejs8", "nodejs10", "nodejs12", "nodejs14"},
	Dir: "node/contract", Handler: "main.handler",
	Hello:   "// A comment.\nexports.handler = () => 'hello';\n",
	Program: map[string]string{"main.js": nodeProgram}, Command: "node main.js",
	BodyLimit: 1 << 20, Label: `{method="main-POST"}`, ParsesJSON: true, CORS: true,
}

func TestNodeContract(t *testing.T) { checkContract(t, nodeDialect) }
