package cli

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net"
	"net/mail"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/backend/machine"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/platform"
	"rouse.dev/rouse/internal/pool"
)

func (f upFlags) options() (platform.Options, error) {
	options := platform.Options{Data: f.data, HTTP: f.http, HTTPS: f.https, API: f.api, Admin: f.admin, Domain: f.domain, Version: Version, RuntimeImages: f.runtimeImages}
	var err error
	if options.Subnet, err = netip.ParsePrefix(f.subnet); err != nil {
		return options, fmt.Errorf("--subnet is %q, but must be a range such as 10.231.0.0/16", f.subnet)
	}
	for _, port := range f.hostPorts {
		if port < 1 || port > math.MaxUint16 || port == 53 {
			return options, fmt.Errorf("--host-port is %d, but must be from 1 to 65535, and not 53, where Rouse answers DNS", port)
		}
		if !slices.Contains(options.HostPorts, uint16(port)) {
			options.HostPorts = append(options.HostPorts, uint16(port))
		}
	}
	for _, name := range f.apiNames {
		name = strings.ToLower(strings.TrimSuffix(name, "."))
		if net.ParseIP(name) == nil && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return options, fmt.Errorf("--api-name is %q, but must be a host name or an address, with no scheme or port", name)
		}
		options.APINames = append(options.APINames, name)
	}
	for _, text := range f.proxies {
		prefix, err := netip.ParsePrefix(text)
		if address, isAddress := netip.ParseAddr(text); isAddress == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return options, fmt.Errorf("--trusted-proxy is %q, but must be an address or a range such as 10.0.0.0/8", text)
		}
		options.Proxies = append(options.Proxies, prefix)
	}
	if options.Budget, err = f.budget(); err != nil {
		return options, err
	}
	if options.SleepMemory, err = f.sleepBudget(); err != nil {
		return options, err
	}
	if options.OCIRuntimes, err = f.runtimes(); err != nil {
		return options, err
	}
	options.ACME, err = f.acme()
	return options, err
}

func (f upFlags) budget() (pool.Room, error) {
	if f.maxInstances < 1 {
		return pool.Room{}, fmt.Errorf("--max-instances is %d, but must be at least 1", f.maxInstances)
	}
	memory, err := machine.Memory()
	if err != nil {
		return pool.Room{}, err
	}
	budget := pool.Room{Instances: f.maxInstances, Memory: memory / 5 * 4}
	if f.maxMemory != "" {
		asked, err := resource.ParseQuantity(f.maxMemory)
		if budget.Memory = min(asked.Value(), pool.Unlimited.Memory); err != nil || budget.Memory < 1<<20 {
			return budget, fmt.Errorf("--max-memory is %q, but must be a size of at least 1Mi, such as 512Mi or 8Gi", f.maxMemory)
		}
	}
	return budget, nil
}

func (f upFlags) sleepBudget() (int64, error) {
	if f.sleepMemory == "" {
		memory, err := machine.Memory()
		return min(512<<20, memory/10), err
	}
	asked, err := resource.ParseQuantity(f.sleepMemory)
	if err != nil || !asked.IsZero() && asked.Value() < 1<<20 {
		return 0, fmt.Errorf("--sleep-memory is %q, but must be 0 or a size of at least 1Mi, such as 512Mi or 2Gi", f.sleepMemory)
	}
	return asked.Value(), nil
}

func (f upFlags) runtimes() (map[string]string, error) {
	programs := map[string]string{}
	for _, text := range f.ociRuntimes {
		name, path, _ := strings.Cut(text, "=")
		if path == "" || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("--oci-runtime is %q, but must be a name in lower case and a program, such as crun=/usr/bin/crun", text)
		}
		if programs[name] != "" {
			return nil, fmt.Errorf("--oci-runtime lists %s twice: give each runtime a name of its own", name)
		}
		program, err := exec.LookPath(path)
		if err == nil {
			programs[name], err = filepath.Abs(program)
		}
		if err != nil {
			return nil, fmt.Errorf("--oci-runtime %s cannot be run (%w): install it, or correct its path", name, err)
		}
	}
	return programs, nil
}

func (f upFlags) acme() (*certs.ACME, error) {
	switch {
	case f.acmeEmail == "" && (f.acmeDirectory != letsEncrypt || f.acmeRoots != ""):
		return nil, errors.New("--acme-directory and --acme-roots need --acme-email, which turns ACME on")
	case f.acmeEmail == "":
		return nil, nil
	case f.https == "":
		return nil, errors.New("--acme-email needs an address to serve HTTPS on: add --https :443")
	}
	if address, err := mail.ParseAddress(f.acmeEmail); err != nil || address.Address != f.acmeEmail {
		return nil, fmt.Errorf("--acme-email is %q, but must be an address such as you@example.com", f.acmeEmail)
	}
	acme := &certs.ACME{Directory: f.acmeDirectory, Email: f.acmeEmail}
	if f.acmeRoots != "" {
		roots, err := os.ReadFile(f.acmeRoots)
		if err != nil {
			return nil, fmt.Errorf("--acme-roots: %w", err)
		}
		if acme.Roots = x509.NewCertPool(); !acme.Roots.AppendCertsFromPEM(bytes.TrimPrefix(roots, []byte("\ufeff"))) {
			return nil, fmt.Errorf("--acme-roots: %s holds no certificate; give a PEM file", f.acmeRoots)
		}
	}
	return acme, nil
}
