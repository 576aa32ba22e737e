package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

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
