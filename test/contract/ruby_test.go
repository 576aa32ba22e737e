package contract_test

import (
	"crypto/md5" //nolint:gosec // Bundler checks a compact index by it
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

var rubyDialect = dialect{
	Runtime: "ruby", Others: []string{"ruby2.3", "ruby2.4", "ruby2.5", "ruby2.6"},
	Dir: "ruby/contract", Handler: "main.handler",
	Hello: "# A comment.\ndef handler(event, context)\n  'hello'\nend\n",
	Program: map[string]string{"main.rb": `require 'socket'
Socket.tcp_server_loop('127.0.0.1', ENV['PORT']) do |client|
  client.write("HTTP/1.0 200 OK\r\n\r\n#{ENV['GREETING']}") if client.gets("\r\n\r\n")
  client.close
end
`},
	Command:   "ruby main.rb",
	BodyLimit: 32 << 20, Label: `{method="POST"}`, ParsesJSON: true,
}

// rubyFunction cannot reach rubygems.org.
func rubyFunction(runtime string, files map[string]string, env ...string) function {
	env = append(env, "http_proxy=http://127.0.0.1:1", "https_proxy=http://127.0.0.1:1", "no_proxy=127.0.0.1", "BUNDLE_RETRY=0")
	return function{Runtime: runtime, Handler: "main.handler", Files: files, Env: env}
}

const rubyEval = "def handler(event)\n  eval(event[:data])\nend\n"

func TestRubyContract(t *testing.T) {
	testenv.Tool(t, "ruby")
	checkContract(t, rubyDialect)
}

func TestRubyResultsFollowSinatra(t *testing.T) {
	i := deploy(t, rubyFunction("ruby", map[string]string{"main.rb": rubyEval}))
	const failed = "Internal Server Error"
	for _, c := range []struct {
		code          string
		status        int
		body          string
		header, value string
	}{
		{`JSON.generate(a: "ü")`, 200, `{"a":"ü"}`, "Content-Type", "text/html;charset=utf-8"},
		{`nil`, 200, "", "", ""},
		{`404`, 404, "", "", ""},
		{`[204, "dropped"]`, 204, "", "", ""},
		{`[418, "tea"]`, 418, "tea", "", ""},
		{`[201, {"Content-Type" => "a/b", "Content-Length" => "1"}, ["ü", "\xff".b]]`, 201, "ü\xff", "Content-Type", "a/b"},
		{`[200, {"Set-Cookie" => ["a=1", "b=2\nc=3"]}, []]`, 200, "", "Set-Cookie", "a=1 b=2 c=3"},
		{`%w[a b].each`, 200, "ab", "", ""},
		{`throw :halt, [401, "no"]`, 401, "no", "", ""},
		{`{a: [1]}`, 200, `{"a":[1]}`, "Content-Type", "application/json"},
		{`[]`, 200, `[]`, "Content-Type", "application/json"},
		{`[1, 2, 3]`, 200, `[1,2,3]`, "", ""},
		{`[404, 405]`, 200, `[404,405]`, "", ""},
		{`event[:extensions][:request].class.name`, 200, "Rouse::Request", "", ""},
		{`[200, {"X-A" => "a\r\nX-B: b"}, ""]`, 500, failed, "X-B", ""},
		{`42`, 500, failed, "", ""},
		{`exit`, 500, failed, "", ""},
		{`Thread.exit`, 500, failed, "", ""},
		{`f = -> { f.() }; f.()`, 500, failed, "", ""},
		{`require "absent"`, 500, failed, "", ""},
	} {
		t.Run(c.code, func(t *testing.T) {
			got := i.ask(t, c.code)
			if got.want(t, c.status, c.body); strings.Join(got.Header.Values(c.header), " ") != c.value {
				t.Errorf("%s is not %q in %v", c.header, c.value, got.Header)
			}
		})
	}
	if got := i.ask(t, "{", "Content-Type", "application/json"); got.Status != http.StatusBadRequest {
		t.Errorf("malformed JSON got %d %q", got.Status, got.Body)
	}
}

func TestRubyMethodsMayHideKernels(t *testing.T) {
	const source = "def loop(a) = a\ndef catch(a, b) = b\ndef method = 'hello'\ndef handler = catch(1, loop(method))\n"
	deploy(t, rubyDialect.single(source)).ask(t, "").want(t, 200, "hello")
}

func TestRubyLoadsSinatraOnFirstUse(t *testing.T) {
	i := deploy(t, rubyFunction("ruby2.4", map[string]string{"main.rb": rubyEval}))
	if len(i.Warnings) > 0 {
		testenv.Lacks(t, "needs Sinatra; `make test` fetches it: "+i.BuildOutput)
	}
	i.ask(t, `event.inspect; defined?(Sinatra).inspect`).want(t, 200, "nil")
	i.send(t, "PUT", "/a?b[]=c", `r = event.dig(:extensions, :request); [r.class, r.url, r.params, r.accept?("a/b"), r.body.read(1)].to_json`, "Accept", "c/d").
		want(t, 200, `["Sinatra::Request","http://function.test/a?b[]=c",{"b":["c"]},false,"r"]`)
}

func TestRubyNamesThePlaceOfALoadFailure(t *testing.T) {
	message := refused(t, rubyFunction("ruby", map[string]string{"main.rb": rubyEval + "raise 'no luck' * 999\n"}))
	if !strings.Contains(message, "main.rb:4") || !strings.Contains(message, "no luck") || len(message) > 900 {
		t.Error(message)
	}
}

func TestRubyInstallsOnce(t *testing.T) {
	f := rubyFunction("ruby", nil)
	f.Dir = "ruby/deps"
	deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")

	f.Files = map[string]string{"main.rb": "require 'bundler/setup'\nrequire 'greeting'\ndef handler = GREETING.upcase\n"}
	again := deploy(t, f)
	if again.ask(t, "").want(t, 200, "HELLO FROM A DEPENDENCY"); strings.Contains(again.BuildOutput, "Bundle complete") {
		t.Errorf("it installed again:\n%s", again.BuildOutput)
	}
}

func TestRubyInstallsPackedGems(t *testing.T) {
	file := filepath.Join(t.TempDir(), "greeting.gem")
	pack := exec.CommandContext(t.Context(), testenv.Tool(t, "gem"), "build", "greeting.gemspec", "-o", file)
	pack.Dir = "testdata/ruby/deps/greeting"
	if output, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	gem, err := os.ReadFile(file)
	must(t, err)
	const source, gemfile = "require 'greeting'\ndef handler = GREETING\n", "source 'https://rubygems.org'\r\ngem 'greeting'\r\n"

	t.Run("vendor/cache", func(t *testing.T) {
		deploy(t, rubyFunction("ruby", map[string]string{
			"main.rb": source, "vendor/cache/greeting-1.0.0.gem": string(gem), ".bundle/config": "---\nBUNDLE_PATH: \"vendor/bundle\"\n",
			"Gemfile": gemfile,
		})).ask(t, "").want(t, 200, "hello from a dependency")
	})
	t.Run("program", func(t *testing.T) {
		f := rubyFunction("ruby", map[string]string{
			"main.rb": "require 'greeting'\nENV['GREETING'] = GREETING\n" + rubyDialect.Program["main.rb"], "Procfile": "web: bundle exec ruby main.rb",
			"Gemfile": gemfile, "vendor/cache/greeting-1.0.0.gem": string(gem),
		})
		f.Handler = ""
		deploy(t, f).send(t, "GET", "/", "").want(t, 200, "hello from a dependency")
	})
	t.Run("mirror", func(t *testing.T) {
		index := map[string]string{"/versions": "---\ngreeting 1.0.0 0\n", "/info/greeting": "---\n1.0.0 |\n", "/gems/greeting-1.0.0.gem": string(gem)}
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", fmt.Sprintf(`"%x"`, md5.Sum([]byte(index[r.URL.Path])))) //nolint:gosec // as above
			fmt.Fprint(w, index[r.URL.Path])
		}))
		defer mirror.Close()
		f := rubyFunction("ruby", map[string]string{"main.rb": source}, "BUNDLE_MIRROR__ALL="+mirror.URL)
		f.Deps = gemfile
		deploy(t, f).ask(t, "").want(t, 200, "hello from a dependency")
	})
}

func TestRubyTakesGemsFromTheToolchain(t *testing.T) {
	f := rubyFunction("ruby", map[string]string{"main.rb": "def handler = Gem.loaded_specs.key?('rake').to_s\n"})
	f.Deps = "source 'https://rubygems.org'\ngem 'rake'\n"
	deploy(t, f).ask(t, "").want(t, 200, "true")

	f.Deps += "gem 'a' 'b' c\n"
	if message := refused(t, f); !strings.Contains(message, "Gemfile:3") {
		t.Error(message)
	}
}
