package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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

// explain adds the remedy to the failures that any request can meet.
func (c *client) explain(err error) error {
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted; the server keeps any change that it has already accepted")
	case err != nil && !errors.As(err, &network) && c.lacksRouse():
		return fmt.Errorf("%w\nRouse does not run at %s; run `rouse install`, or choose another server with --kubeconfig or --context", err, c.config.Host)
	case errors.As(err, &network):
		return fmt.Errorf("cannot reach the server at %s, named in %s (%w); start it with `rouse up`, or choose another with --kubeconfig",
			c.config.Host, c.kubeconfig, network.Err)
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("the server at %s has no certificate for that name (%w); add the name to it with `rouse up --api-name`", c.config.Host, err)
	case apierrors.IsUnauthorized(err) && c.config.BearerToken != "":
		return fmt.Errorf("the token in %s has expired, has been revoked, or is another server's; ask for a new kubeconfig", c.kubeconfig)
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot "):
		return fmt.Errorf("%w\nThe roles of %s do not allow this; check -n, or ask the operator for another", err, c.kubeconfig)
	case errors.As(err, &certificate), apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s does not fit the server at %s (%w); give --kubeconfig the file in that server's data folder",
			c.kubeconfig, c.config.Host, err)
	}
	return err
}

// lacksRouse tells of a cluster on which Rouse is not installed, though its kinds may be.
func (c *client) lacksRouse() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	return !c.installs && apierrors.IsNotFound(c.api.Get().AbsPath(ownRoutes, "runtimes").Do(ctx).Error())
}

// say writes a line of progress. Any goroutine may call it.
func (c *client) say(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintf(c.stderr, format+"\n", args...)
}

// announce names the target of a change that is about to be made.
func (c *client) announce(action string, namespaces ...string) {
	switch len(namespaces) {
	case 0:
		c.say("%s on %s", action, c.config.Host)
	case 1:
		c.say("%s in namespace %s on %s", action, namespaces[0], c.config.Host)
	default:
		c.say("%s in namespaces %s on %s", action, strings.Join(namespaces, ", "), c.config.Host)
	}
}

// suggest quotes a rouse command that reaches the same server, in the given namespace.
func (c *client) suggest(namespace string, words ...string) string {
	if c.flags.namespace != "" || namespace != c.namespace {
		words = append(words, "-n", namespace)
	}
	if c.flags.context != "" {
		words = append(words, "--context", c.flags.context)
	}
	if c.flags.kubeconfig != "" {
		words = append(words, "--kubeconfig", c.flags.kubeconfig)
	}
	return "`rouse " + strings.Join(words, " ") + "`"
}

// warningSubject is the context key for the name of the object that a request is about.
type warningSubject struct{}

// HandleWarningHeaderWithContext shows each of the server's warnings once, though dry runs and retries repeat them.
func (c *client) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if subject, ok := ctx.Value(warningSubject{}).(string); ok {
		text = subject + ": " + text
	}
	c.warn(text)
}

// warn shows a warning, unless it has been shown.
func (c *client) warn(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.warned[text] {
		c.warned[text] = true
		fmt.Fprintln(c.stderr, "Warning:", text)
	}
}

// needArgs accepts from least to most arguments, and otherwise shows how the command is written.
func needArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is `%s`", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; the form is `%s`", args[most], cmd.UseLine())
		}
		return nil
	}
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
