// Metrics stands in for metrics-server in the test cluster. It serves the Pod half of
// metrics.k8s.io/v1beta1 behind the API server, with figures from the nodes' cgroups.
// It imports only the standard library, so that it builds in seconds with an empty cache.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:4443", "the address to serve on")
	apiServer := flag.String("api-server", "https://127.0.0.1:6443", "where to list Pods")
	pki := flag.String("pki", "", "the folder with ca.crt, front-proxy-ca.crt, metrics.crt and metrics.key")
	root := flag.String("cgroups", "/sys/fs/cgroup", "where the cgroups of all nodes are mounted")
	flag.Parse()
	log.Fatal(run(*listen, *apiServer, *pki, *root))
}

func run(listen, apiServer, pki, root string) error {
	identity, err := tls.LoadX509KeyPair(filepath.Join(pki, "metrics.crt"), filepath.Join(pki, "metrics.key"))
	if err != nil {
		return err
	}
	clusterCA, err := readAuthority(filepath.Join(pki, "ca.crt"))
	if err != nil {
		return err
	}
	frontProxyCA, err := readAuthority(filepath.Join(pki, "front-proxy-ca.crt"))
	if err != nil {
		return err
	}

	meter := newMeter(root)
	go func() {
		for now := range time.Tick(time.Second) {
			meter.sample(now)
		}
	}()
	client := &http.Client{
		Timeout:   10 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: clusterCA, Certificates: []tls.Certificate{identity}}},
	}
	server := http.Server{
		Addr:    listen,
		Handler: (&api{meter: meter, client: client, apiServer: apiServer}).routes(),
		// Only the API server gets in, and it has checked the user's rights by then.
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{identity}, ClientCAs: frontProxyCA, ClientAuth: tls.RequireAndVerifyClientCert},
	}
	return server.ListenAndServeTLS("", "")
}

func readAuthority(file string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", file)
	}
	return pool, nil
}
