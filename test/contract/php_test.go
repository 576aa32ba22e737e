package contract_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

var phpDialect = dialect{
	Runtime: "php", Others: []string{"php7.2", "php7.3", "php7.4"},
	Dir: "php/contract", Handler: "main.handler",
	Hello:     "<?php\ndeclare(strict_types=1);\nfunction handler() {\n    return 'hello';\n}\n",
	Program:   map[string]string{"main.php": "<?php echo getenv('GREETING');"},
	Command:   "php -S 127.0.0.1:$PORT main.php",
	BodyLimit: 32 << 20, Label: `{method="POST"}`, ParsesJSON: true,
}

// phpFunction cannot reach Packagist. COMPOSER_DISABLE_NETWORK would hold only where PHP has curl.
func phpFunction(runtime string, files map[string]string, env ...string) function {
	env = append(env, "http_proxy=http://127.0.0.1:1", "https_proxy=http://127.0.0.1:1")
	return function{Runtime: runtime, Handler: "main.handler", Files: files, Env: env}
}

const phpEval = "<?php\necho 'loading';\n$calls = 0;\nfunction handler($event) { return eval($event->data); }\n"

func TestPHPContract(t *testing.T) {
	testenv.Tool(t, "php")
	checkContract(t, phpDialect)
}

func TestPHPCallsStandAlone(t *testing.T) {
	i := deploy(t, phpFunction("php", map[string]string{"main.php": phpEval}))
	const failed = "Internal Server Error"
	for _, c := range []struct {
		code         string
		status       int
		body, logged string
	}{
		{`global $calls; return ++$calls;`, 200, "1", ""},
		{`echo "a"; ob_flush(); ob_start(); echo "b"; return "c";`, 200, "c", ""},
		{`register_shutdown_function(fn () => print "late"); return "a";`, 200, "a", ""},
		{`return ["a" => "ü"];`, 200, `{"a":"ü"}`, ""},
		{`error_log("noted"); return $unset;`, 200, "", "noted"},
		{`header("Location: /there"); exit;`, 302, "", ""},
		{`http_response_code(204); return "dropped";`, 204, "", ""},
		{`die("last words");`, 500, failed, "last words"},
		{`absent();`, 500, failed, "undefined function absent"},
		{`function handler() {}`, 500, failed, "Cannot redeclare"},
		{`return str_repeat("x", 1 << 30);`, 500, failed, "Allowed memory size"},
		{`exec("kill -9 " . getmypid());`, 500, failed, "was killed"},
		{`return $event->extensions->request;`, 500, failed, "needs Slim 3"},
	} {
		t.Run(c.code, func(t *testing.T) {
			i.ask(t, c.code).want(t, c.status, c.body)
			i.awaitLog(t, c.logged, 1)
			i.ask(t, `global $calls; return ++$calls;`).want(t, 200, "1")
		})
	}
	i.send(t, "UNHEARD", "/", `return $_SERVER["REQUEST_METHOD"];`, "Rouse-Call", "?load").want(t, 200, "UNHEARD")
	i.send(t, "GET", "/"+strings.Repeat("a", 20_000), "").want(t, 414, "The URL is longer than 8 KiB.")
	i.ask(t, "", "X-Note", strings.Repeat("a", 100_000)).want(t, 431, "The headers are too large.")
	if strings.Contains(i.Log(), "Accepted") {
		t.Error("the log has a line for each connection")
	}
}

func TestPHPQueuesCallsPastItsWorkers(t *testing.T) {
	i := deploy(t, phpFunction("php", map[string]string{"main.php": phpEval}, "PHP_CLI_SERVER_WORKERS=2"))
	var wires []wire
	for n := range 20 {
		wires = append(wires, i.connect(t))
		wires[n].request(t, "POST", "/", `usleep(5000); return "127.0.0.1:$_SERVER[SERVER_PORT]";`)
	}
	workers := map[string]bool{}
	for _, w := range wires {
		got := w.reply(t, "POST")
		if workers[got.Body] = true; got.Status != http.StatusOK || len(workers) > 2 {
			t.Fatalf("got %d, from the workers %v", got.Status, workers)
		}
	}
	must(t, i.Stop())
	testenv.Eventually(t, func() error {
		for address := range workers {
			if conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address); err == nil {
				_ = conn.Close()
				return fmt.Errorf("the worker at %s outlives the server", address)
			}
		}
		return nil
	})
}

func TestPHPLoadsSlimOnFirstUse(t *testing.T) {
	i := deploy(t, phpFunction("php7.2", map[string]string{"main.php": phpEval}))
	if len(i.Warnings) > 0 {
		testenv.Lacks(t, "needs Slim 3; `make test` fetches it: "+i.BuildOutput)
	}
	i.ask(t, `return count(preg_grep("/Slim/", get_included_files()));`).want(t, 200, "0")
	i.send(t, "PUT", "/a/b.c?q=1", `$r = $event->extensions->request; return [$r::class, $r->getMethod(), $r->getUri()->getPath(), $r->getParam("q"), $r->getHeaderLine("X-Note"), $r->getBody()->read(2)];`, "X-Note", "n").
		want(t, 200, `["Slim\\Http\\Request","PUT","/a/b.c","1","n","$r"]`)
	for _, code := range []string{
		`return $event->extensions->response->withStatus(201)->withHeader("X-Made", "yes")->write("made");`,
		`return (new Slim\Http\Response(201))->withHeader("X-Made", "yes")->write("made");`,
		`$e = $event->extensions; $e->response = $e->response->withStatus(201)->withHeader("X-Made", "yes")->write("ma"); return "de";`,
	} {
		got := i.ask(t, code)
		if got.want(t, 201, "made"); got.Header.Get("X-Made") != "yes" {
			t.Errorf("%s gave the headers %v", code, got.Header)
		}
	}
	if strings.Contains(i.Log(), "Deprecated") {
		t.Error("Slim fills the log")
	}
}

func TestPHPNamesThePlaceOfALoadFailure(t *testing.T) {
	message := refused(t, phpFunction("php", map[string]string{"main.php": phpEval + "throw new Exception(str_repeat('no luck', 999));\n"}))
	if !strings.Contains(message, "main.php:5") || !strings.Contains(message, "no luck") || len(message) > 900 {
		t.Error(message)
	}
}

func TestPHPInstallsOnce(t *testing.T) {
	testenv.Tool(t, "composer")
	f := phpFunction("php", nil)
	f.Dir = "php/deps"
	deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")

	f.Files = map[string]string{"main.php": "<?php require 'vendor/autoload.php'; function handler() { return strtoupper(Greeting\\Text::HELLO); }"}
	again := deploy(t, f)
	if again.ask(t, "").want(t, 200, "HELLO FROM A DEPENDENCY"); strings.Contains(again.BuildOutput, "rouse/greeting") {
		t.Errorf("it installed again:\n%s", again.BuildOutput)
	}

	f.Files["greeting/src/Text.php"] = "<?php namespace Greeting; class Text { const HELLO = 'changed'; }"
	deploy(t, f).ask(t, "").want(t, 200, "CHANGED")

	f.Files["composer.json"] = `{"repositories": [{"packagist.org": false}], "require": {"rouse/absent": "1"}}`
	if message := refused(t, f); !strings.Contains(message, "rouse/absent") {
		t.Error(message)
	}
}

func TestPHPRenewsTheClassMap(t *testing.T) {
	testenv.Tool(t, "composer")
	var instances []*instance
	for _, class := range []string{"First", "Second"} {
		instances = append(instances, deploy(t, phpFunction("php", map[string]string{
			"composer.json":         `{"repositories": [{"packagist.org": false}], "autoload": {"classmap": ["lib"]}}`,
			"lib/" + class + ".php": "<?php class " + class + " {}",
			"main.php":              "<?php require 'vendor/autoload.php'; function handler() { return get_class(new " + class + "); }",
		})))
	}
	instances[0].ask(t, "").want(t, 200, "First")
	instances[1].ask(t, "").want(t, 200, "Second")
}

func TestPHPServesOnlyThePublicFolder(t *testing.T) {
	i := deploy(t, function{Runtime: "php", Files: map[string]string{
		"public/index.php": "<?php echo 'at ', $_SERVER['REQUEST_URI'];", "public/a.txt": "static", "secret.txt": "secret",
		"public/.htaccess": "secret", "public/.well-known/a.txt": "static", "public/admin/index.php": "<?php echo 'admin';",
	}})
	for _, route := range []string{"/", "/healthz", "/users/john.doe", "/v1.2/users", "/secret.txt", "/../secret.txt", "/.htaccess"} {
		i.send(t, "GET", route, "").want(t, 200, "at "+route)
	}
	i.send(t, "GET", "/a.txt", "").want(t, 200, "static")
	i.send(t, "GET", "/.well-known/a.txt", "").want(t, 200, "static")
	i.send(t, "GET", "/admin/", "").want(t, 200, "admin")
}

func TestPHPReplacesAWorkerInTime(t *testing.T) {
	w := deploy(t, phpFunction("php", map[string]string{"main.php": phpEval})).connect(t)
	workers := map[string]bool{}
	for range 5001 {
		w.request(t, "POST", "/", "return getmypid();")
		workers[w.reply(t, "POST").Body] = true
	}
	if len(workers) != 2 {
		t.Errorf("the answers came from %v", workers)
	}
}
