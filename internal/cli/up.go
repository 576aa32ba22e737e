package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"rouse.dev/rouse/internal/datadir"
)

const letsEncrypt = "https://acme-v02.api.letsencrypt.org/directory"

type upFlags struct {
	data, http, api, admin, domain, subnet     string
	hostPorts                                  []uint
	https, acmeEmail, acmeDirectory, acmeRoots string
	apiNames                                   []string
	proxies, ociRuntimes                       []string
	maxInstances                               int
	maxMemory, sleepMemory, isolation          string
	runtimeImages                              bool
}

func newUp() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the platform on this machine",
		Long: `Run the platform in the foreground. With root and runc, instances are containers. Without them
functions run from source as plain processes, which nothing isolates, and images do not run.

The first Ctrl-C or SIGTERM lets requests finish, and a second one does not wait for them.
Either way every instance is ended and removed.`,
		Example: `  rouse up
  sudo rouse up --isolation container
  sudo rouse up --http :80 --domain apps.example.com --host-port 5432
  sudo rouse up --http :80 --https :443 --acme-email you@example.com`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return up(cmd, f) },
	}
	f.register(cmd.Flags())
	return cmd
}

func (f *upFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.data, "data", datadir.Default(), "folder for all state, and for the kubeconfig")
	flags.StringVar(&f.http, "http", "127.0.0.1:8080", "address of the gateway, where services answer")
	flags.StringVar(&f.https, "https", "", "address of the gateway for HTTPS, such as :443")
	flags.StringVar(&f.acmeEmail, "acme-email", "", "order certificates through ACME under this contact, and accept the authority's terms")
	flags.StringVar(&f.acmeDirectory, "acme-directory", letsEncrypt, "the ACME authority")
	flags.StringVar(&f.acmeRoots, "acme-roots", "", "PEM file of the authorities that vouch for a private --acme-directory")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "addresses or ranges of proxies whose X-Forwarded headers are believed")
	flags.IntVar(&f.maxInstances, "max-instances", 500, "the most instances of all services together")
	flags.StringVar(&f.maxMemory, "max-memory", "", "the most memory that all instances may request, and with --sleep-memory use, such as 8Gi (default 80% of the machine's)")
	flags.StringVar(&f.sleepMemory, "sleep-memory", "", "the most memory that sleeping services may hold to wake quickly, or 0 (default 512Mi, or 10% of a small machine's)")
	flags.StringVar(&f.api, "api", "127.0.0.1:6443", "address of the Kubernetes API")
	flags.StringSliceVar(&f.apiNames, "api-name", nil, "names or addresses by which other machines reach the API, for its certificate; the first goes into kubeconfigs")
	flags.StringVar(&f.admin, "admin", "127.0.0.1:8081", "address of the dashboard, /metrics, /healthz and /readyz")
	flags.StringVar(&f.domain, "domain", "localhost", "services answer at NAME.NAMESPACE.DOMAIN")
	flags.StringVar(&f.isolation, "isolation", autoIsolation, "what instances run in: container, process, or auto for containers where there are root and runc")
	flags.BoolVar(&f.runtimeImages, "runtime-images", false, "build and run functions in their runtimes' images, even where this machine has a toolchain")
	flags.StringArrayVar(&f.ociRuntimes, "oci-runtime", nil, "NAME=PATH of an OCI runtime beside runc, which a runtimeClassName of NAME selects; repeatable")
	flags.StringVar(&f.subnet, "subnet", "10.231.0.0/16", "unused IPv4 range for the instances' outbound traffic")
	flags.UintSliceVar(&f.hostPorts, "host-port", nil, "TCP ports on this machine's loopback that instances may reach at host.rouse.internal")
}
