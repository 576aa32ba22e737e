package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rouse.dev/rouse/internal/datadir"
)

// clientFlags choose a server and a namespace. An empty field is a flag that was not given.
type clientFlags struct{ kubeconfig, context, namespace string }

// rules chooses among the flag, the value of KUBECONFIG, the default data folder's kubeconfig and
// kubectl's. The last two are never merged: both may have a user called admin.
func (f clientFlags) rules(env, own, home string) *clientcmd.ClientConfigLoadingRules {
	switch {
	case f.kubeconfig != "":
		return &clientcmd.ClientConfigLoadingRules{ExplicitPath: f.kubeconfig}
	case env != "":
		return &clientcmd.ClientConfigLoadingRules{Precedence: filepath.SplitList(env)}
	}
	// An unreadable file is still chosen, so that the command fails and does not reach another cluster.
	config, err := clientcmd.LoadFromFile(own)
	namesAnother := err == nil && f.context != "" && config.Contexts[f.context] == nil
	if errors.Is(err, fs.ErrNotExist) || namesAnother {
		return &clientcmd.ClientConfigLoadingRules{Precedence: []string{home}}
	}
	return &clientcmd.ClientConfigLoadingRules{ExplicitPath: own}
}

func (c *client) loadKubeconfig() error {
	rules := c.flags.rules(os.Getenv(clientcmd.RecommendedConfigPathEnvVar), datadir.Kubeconfig(datadir.Default()), clientcmd.RecommendedHomeFile)
	c.kubeconfig = strings.Join(rules.GetLoadingPrecedence(), ", ")
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{
		CurrentContext: c.flags.context,
		Context:        clientcmdapi.Context{Namespace: c.flags.namespace},
	})
	var err error
	if c.config, err = loader.ClientConfig(); err == nil {
		c.namespace, _, err = loader.Namespace()
	}
	switch {
	case clientcmd.IsEmptyConfig(err):
		return fmt.Errorf("no server is named in %s; use sudo if root runs the server, start one with `rouse up`, or set KUBECONFIG to the kubeconfig in a running server's data folder", c.kubeconfig)
	case err != nil:
		return fmt.Errorf("cannot use %s (%w); choose a server with --kubeconfig and --context", c.kubeconfig, err)
	}
	return nil
}
