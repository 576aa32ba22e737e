package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rouse.dev/rouse/internal/token"
)

type grantFlags struct {
	role, server string
	duration     time.Duration
}

func newKubeconfigCreate() *cobra.Command {
	var f grantFlags
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Print a kubeconfig that is limited to a namespace, and expires",
		Long: `Print a kubeconfig with one role in one namespace. It is shown only this once. view reads
all but Secrets, edit also deploys and reads Secrets, and admin also grants roles there.`,
		Example: `  rouse kubeconfig create pipeline -n shop > pipeline.kubeconfig
  rouse kubeconfig create support -n shop --role view --duration 8h > support.kubeconfig`,
		Args: needArgs(1, 1),
	}
	cmd.Flags().StringVar(&f.role, "role", "edit", "view, edit, admin, or another ClusterRole")
	f.duration = 30 * 24 * time.Hour
	cmd.Flags().Func("duration", "the `time` that it lasts, from 10m to 365d (default 30d)", func(text string) (err error) {
		if days, inDays := strings.CutSuffix(text, "d"); inDays {
			f.duration, err = time.ParseDuration(days + "h")
			f.duration = 24 * min(f.duration, token.LongestLifetime)
		} else {
			f.duration, err = time.ParseDuration(text)
		}
		return err
	})
	cmd.Flags().StringVar(&f.server, "server", "", "the `URL` at which its holder reaches the API, if that is not the server's own name")
	return withOperator(cmd, func(ctx context.Context, c *client, api kubernetes.Interface, args []string) error {
		name := args[0]
		if err := f.check(name); err != nil {
			return err
		}
		cluster, err := c.publicCluster(ctx, api, f.server)
		if err != nil {
			return err
		}
		c.announce("Creating the kubeconfig "+name, c.namespace)
		if err := c.createGrantAccount(ctx, api, name, f.role); err != nil {
			return err
		}
		if err := c.grant(ctx, api, name, f, cluster); err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
			defer cancel()
			return errors.Join(err, c.revoke(ctx, api, name))
		}
		return nil
	})
}

func (f grantFlags) check(name string) error {
	switch server, err := url.Parse(f.server); {
	case len(validation.IsDNS1123Label(name)) > 0:
		return fmt.Errorf("%q cannot name a kubeconfig: use up to 63 lower-case letters, digits and dashes", name)
	case f.duration < token.ShortestLifetime || f.duration > token.LongestLifetime:
		return fmt.Errorf("--duration is %v, but must be from 10m to 8760h", f.duration)
	case f.server != "" && (err != nil || server.Scheme != "https" || server.Host == ""):
		return fmt.Errorf("--server is %q, but must be a URL such as https://rouse.example.com:6443", f.server)
	}
	return nil
}

// publicCluster describes the server to someone on another machine.
func (c *client) publicCluster(ctx context.Context, api kubernetes.Interface, server string) (*clientcmdapi.Cluster, error) {
	config := rest.CopyConfig(c.config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, err
	}
	cluster := &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData, TLSServerName: config.ServerName, InsecureSkipTLSVerify: config.Insecure}
	if server != "" {
		cluster.Server = server
		return cluster, nil
	}
	version, err := api.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	// A cluster gives the address of its own network here, and Rouse its --api-name.
	var about metav1.APIVersions
	if strings.Contains(version.GitVersion, "+rouse") && api.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Into(&about) == nil {
		for _, way := range about.ServerAddressByClientCIDRs {
			if public := "https://" + way.ServerAddress; !onLoopback(public) {
				cluster.Server = public
			}
		}
	}
	if onLoopback(cluster.Server) {
		c.warn("the kubeconfig names " + cluster.Server + ", and so works on this machine only; for others, see --api and --api-name of `rouse up`, or give --server")
	}
	return cluster, nil
}

func onLoopback(server string) bool {
	u, err := url.Parse(server)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

func (c *client) createGrantAccount(ctx context.Context, api kubernetes.Interface, name, role string) error {
	if _, err := api.RbacV1().ClusterRoles().Get(ctx, role, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no ClusterRole %q; give --role view, edit or admin", role)
	} else if err != nil {
		return err
	}
	_, err := api.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: usersNamespace}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	_, err = api.CoreV1().ServiceAccounts(usersNamespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Name: c.grantAccount(name), Labels: map[string]string{grantNamespaceLabel: c.namespace}, Annotations: map[string]string{grantRoleAnnotation: role},
	}}, metav1.CreateOptions{FieldManager: fieldManager})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the kubeconfig %s exists; choose another name, or first run %s", name, c.suggest(c.namespace, "kubeconfig", "revoke", name))
	}
	return err
}

// grant gives a new account its role and its token, and prints the kubeconfig.
func (c *client) grant(ctx context.Context, api kubernetes.Interface, name string, f grantFlags, cluster *clientcmdapi.Cluster) error {
	accounts, account := api.CoreV1().ServiceAccounts(usersNamespace), c.grantAccount(name)
	_, err := api.RbacV1().RoleBindings(c.namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: grantBinding(name)},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: f.role},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: usersNamespace, Name: account}},
	}, metav1.CreateOptions{FieldManager: fieldManager})
	if err != nil {
		return explainCreate(err, c.namespace)
	}
	granted, err := accounts.CreateToken(ctx, account, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(f.duration.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	expires := granted.Status.ExpirationTimestamp.UTC().Format(time.RFC3339) // a cluster may allow less than was asked
	patch := annotationPatch(grantEndAnnotation, expires)
	if _, err := accounts.Patch(ctx, account, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
		return err
	}
	text, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{account: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{account: {Token: granted.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{account: {Cluster: account, AuthInfo: account, Namespace: c.namespace}},
		CurrentContext: account,
	})
	if err == nil {
		_, err = c.stdout.Write(text)
	}
	if err == nil {
		c.say("It has the role %s until %s. End it sooner with %s.", f.role, expires, c.suggest(c.namespace, "kubeconfig", "revoke", name))
	}
	return err
}
