package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
)

// fieldManager is the name under which the server records this program's writes.
const fieldManager = "rouse"

// client is one command's connection to a server, and its streams.
type client struct {
	flags       clientFlags
	kubeconfig  string // where config came from, for messages
	config      *rest.Config
	api         rest.Interface // rooted at serving.knative.dev/v1
	betaAPI     rest.Interface // at serving.knative.dev/v1beta1
	coreAPI     rest.Interface // at v1
	functionAPI rest.Interface // at kubeless.io/v1beta1
	objects     dynamic.Interface
	transport   http.RoundTripper
	params      runtime.ParameterCodec
	namespace   string
	installs    bool // the command is for a cluster that may lack Rouse

	stdin  io.Reader
	stdout io.Writer
	piped  map[string][]byte // by path

	fromEnvFiles map[string]bool // the variables that env files have set in this run

	mu     sync.Mutex
	stderr io.Writer
	warned map[string]bool
}

// withClient gives cmd the client flags, and makes it call run with a client for the server that they choose.
func withClient(cmd *cobra.Command, run func(ctx context.Context, c *client, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.String("kubeconfig", "", "the kubeconfig `file` that names the server")
	flags.String("context", "", "the `name` of a context in the kubeconfig")
	flags.StringP("namespace", "n", "", "the `namespace` to work in, in place of the context's")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		return c.explain(run(quietly(cmd.Context()), c, args))
	}
	return cmd
}

// quietly keeps the libraries from logging errors that they also return.
func quietly(ctx context.Context) context.Context { return klog.NewContext(ctx, logr.Discard()) }

func connect(cmd *cobra.Command) (*client, error) {
	flag := func(name string) string { return cmd.Flags().Lookup(name).Value.String() }
	c := &client{
		flags: clientFlags{kubeconfig: flag("kubeconfig"), context: flag("context"), namespace: flag("namespace")},
		stdin: cmd.InOrStdin(), stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(),
		installs: cmd.Name() == "install" || cmd.Name() == "doctor", warned: map[string]bool{}, piped: map[string][]byte{},
	}
	if err := c.loadKubeconfig(); err != nil {
		return nil, err
	}
	c.config.QPS = -1
	c.config.UserAgent = "rouse/" + Version
	c.config.WarningHandlerWithContext = c

	scheme := runtime.NewScheme()
	if err := errors.Join(servingv1.AddToScheme(scheme), servingv1beta1.AddToScheme(scheme), functions.AddToScheme(scheme), corev1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c.params = runtime.NewParameterCodec(scheme)
	transport, err := rest.HTTPClientFor(c.config)
	rootedAt := func(path string, version schema.GroupVersion) (api rest.Interface) {
		config := rest.CopyConfig(c.config)
		config.APIPath, config.GroupVersion = path, &version
		config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
		if err == nil {
			api, err = rest.RESTClientForConfigAndClient(config, transport)
		}
		return api
	}
	c.api = rootedAt("/apis", servingv1.GroupVersion)
	c.betaAPI = rootedAt("/apis", servingv1beta1.GroupVersion)
	c.functionAPI = rootedAt("/apis", functions.GroupVersion)
	c.coreAPI = rootedAt("/api", corev1.SchemeGroupVersion)
	if err == nil {
		c.objects, err = dynamic.NewForConfigAndClient(c.config, transport)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use %s (%w); repair it, or name another with --kubeconfig", c.kubeconfig, err)
	}
	c.transport = cmp.Or(transport.Transport, http.DefaultTransport)
	return c, nil
}

// readFile remembers what a pipe gave, since a change that is tried again reads its files again.
func (c *client) readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return os.ReadFile(path)
	}
	if c.piped[path] != nil {
		return c.piped[path], nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		c.piped[path] = data
	}
	return data, err
}
