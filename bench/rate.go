//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
)

const traefikAddress, nginxAddress = "127.0.0.1:9001", "127.0.0.1:9002"

// Traefik has its default settings. nginx has a worker for each core, and keeps its connections to the program.
const (
	traefikRoutes = `http:
  routers: {hello: {rule: "PathPrefix(\"/\")", service: hello}}
  services: {hello: {loadBalancer: {servers: [{url: "http://` + directAddress + `"}]}}}
`
	nginxSettings = `daemon off; user root; worker_processes auto; pid nginx.pid; events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  upstream hello { server ` + directAddress + `; keepalive 64; keepalive_requests 1000000; }
  server { listen ` + nginxAddress + `; location / { proxy_pass http://hello; proxy_http_version 1.1; proxy_set_header Connection ""; } }
}
`
)

// measureRates loads the bare program, that program behind each peer, and one instance through the gateway.
func measureRates(s *server, r *report) error {
	routes, settings := filepath.Join(s.dir, "routes.yaml"), filepath.Join(s.dir, "nginx.conf")
	if err := errors.Join(s.apply(manifest(oneInstance, helloSpec, "warm")), os.WriteFile(routes, []byte(traefikRoutes), 0o600), os.WriteFile(settings, []byte(nginxSettings), 0o600)); err != nil {
		return err
	}
	stop, err := startDirect()
	if err != nil {
		return err
	}
	defer stop()
	for address, peer := range map[string]*exec.Cmd{
		traefikAddress: exec.Command("traefik", "--entrypoints.web.address="+traefikAddress, "--providers.file.filename="+routes,
			"--global.checknewversion=false", "--global.sendanonymoususage=false"),
		nginxAddress: exec.Command("nginx", "-p", s.dir, "-c", settings, "-e", "stderr"),
	} {
		stop, err := launch(peer, address)
		if err != nil {
			return err
		}
		defer stop()
	}
	to := func(address string) *side { return &side{address: address, host: hostOf("warm")} }
	direct, nginx, traefik, gateway := to(directAddress), to(nginxAddress), to(traefikAddress), to(s.gateway)
	if err := loadInTurns(direct, nginx, traefik, gateway); err != nil {
		return err
	}
	r.add("direct", rateUnit, direct.rates...)
	r.add("through nginx", rateUnit, nginx.rates...).note("%.2f of direct", nginx.over(direct))
	r.add("through Traefik", rateUnit, traefik.rates...).note("%.2f of direct", traefik.over(direct))
	r.add("through the gateway", rateUnit, gateway.rates...).
		atLeast(0.3, "%.2f of direct", gateway.over(direct)).
		atLeast(1.3, "%.2f times Traefik", gateway.over(traefik))
	return nil
}
