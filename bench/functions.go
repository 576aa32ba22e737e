//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"
)

// A language has a hello function, and perhaps a hello server from its standard library.
type language struct {
	title, runtime, handler, source string
	plain                           []string
}

var languages = []language{
	{"Python", "python", "hello.greet", "def greet(event, context):\n    return 'Hello World!'\n", []string{"python3", "-c", `
import http.server, os
class Hello(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = 'HTTP/1.1', -1, True
    def do_GET(self):
        self.send_response(200)
        self.send_header('Content-Length', '12')
        self.end_headers()
        self.wfile.write(b'Hello World!')
    def log_message(self, *args):
        pass
http.server.ThreadingHTTPServer.request_queue_size = 128
http.server.ThreadingHTTPServer(('', int(os.environ['PORT'])), Hello).serve_forever()
`}},
	{"Node.js", "nodejs", "hello.greet", "exports.greet = () => 'Hello World!';\n", []string{
		"node", "-e", "require('http').createServer((request, response) => response.end('Hello World!')).listen(process.env.PORT)",
	}},
	{"Java", "java", "Hello.greet", "package io.kubeless;\npublic class Hello { public String greet(Event event, Context context) { return \"Hello World!\"; } }\n", nil},
}

func (l language) manifest(annotations string, names ...string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "---\napiVersion: kubeless.io/v1beta1\nkind: Function\nmetadata: {name: %s, annotations: {%s}}\n"+
			"spec: {runtime: %s, handler: %s, function: %q, deployment: {spec: {template: {spec: {containers: [{%s}]}}}}}\n",
			name, annotations, l.runtime, l.handler, l.source, limits)
	}
	return text.String()
}

// measureFrozen lets a few functions of each language freeze, wakes each, and asks it again when awake.
func measureFrozen(s *server, r *report) error {
	const copies, warmUp = 3, 50
	for _, l := range languages {
		names := numbered(l.runtime, copies)
		if err := s.apply(l.manifest(shortWindow, names...)); err != nil {
			return err
		}
		for i := range copies * warmUp {
			if _, err := get(s.gateway, hostOf(names[i%copies])); err != nil {
				return err
			}
		}
	}
	taken := map[string]samples{}
	for range *rounds {
		if err := s.awaitPods(0); err != nil {
			return err
		}
		for _, l := range languages {
			for _, name := range numbered(l.runtime, copies) {
				for _, depth := range []string{"frozen", ""} {
					time.Sleep(quiet)
					took, err := timeGet(s.gateway, name, depth)
					if err != nil {
						return err
					}
					taken[l.title+depth] = append(taken[l.title+depth], took)
				}
			}
		}
	}
	for _, l := range languages {
		warm, wake := taken[l.title], taken[l.title+"frozen"]
		r.add("warm request, "+l.title, startUnit, warm...)
		r.add("wake from frozen, "+l.title, startUnit, wake...).atMost(3, "%.1f ms more", wake.median()-warm.median())
	}
	return nil
}

// measureFunctions loads a function, and the language's own server behind the same gateway.
func measureFunctions(s *server, r *report) error {
	for _, l := range languages {
		if l.plain == nil {
			continue
		}
		spec := fmt.Sprintf("containers: [{image: host.rouse.local/%s, command: [%q, %q, %q], %s}]", l.runtime, l.plain[0], l.plain[1], l.plain[2], limits)
		if err := s.apply(l.manifest(oneInstance, l.runtime) + manifest(oneInstance, spec, l.runtime+"-plain")); err != nil {
			return err
		}
		plain, function := &side{address: s.gateway, host: hostOf(l.runtime + "-plain")}, &side{address: s.gateway, host: hostOf(l.runtime)}
		if err := loadInTurns(plain, function); err != nil {
			return err
		}
		r.add(l.title+"'s plain server", "calls/s", plain.rates...)
		r.add(l.title+" function", "calls/s", function.rates...).atLeast(0.8, "%.2f of the plain server", function.over(plain))
	}
	return nil
}
