package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/install"
)

type installFlags struct {
	options   install.Options
	uninstall bool
	waiting   waitFlags
	dryRun    dryRunMode
}

func newInstall() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install [--image IMAGE | --uninstall]",
		Short: "Install, upgrade or remove the platform on a Kubernetes cluster",
		Long: `Install the platform in the namespace knative-serving of a Kubernetes cluster,
and wait until it takes Services. Run it again to upgrade: a choice that is not
given again stays, and an empty value, as in --ingress-class=, takes one back.

It refuses to run beside a live Knative or Kubeless, and lists the steps that
stop them. It then takes over their stored objects as they are.`,
		Example: `  rouse install --image registry.example.com/rouse:1.0 --domain apps.example.com
  rouse install --ingress-class traefik --proxy-pods traefik/app.kubernetes.io/name=traefik
  rouse install --image registry.example.com/rouse:1.0 --dry-run > rouse.yaml
  rouse install --uninstall`,
		Args: needArgs(0, 0),
	}
	flags, o := cmd.Flags(), &f.options
	for _, choice := range []struct {
		to          **string
		name, usage string
	}{
		{&o.Image, "image", "the platform's `image`; the first install needs it"},
		{&o.Domain, "domain", "the `domain` that hosts end in; with none, they are cluster-local"},
		{&o.ServiceType, "service-type", "the `type` of the gateway's Service: LoadBalancer at first, or ClusterIP behind a proxy, or NodePort"},
		{&o.PullSecret, "pull-secret", "the `name` of a Secret in knative-serving with which to pull the image"},
		{&o.S3, "s3", "keep functions' code at `s3://BUCKET/PREFIX`, in place of a volume; the Secret rouse-s3 may hold AWS_* variables"},
		{&o.NATS, "nats", "keep events in the NATS cluster at `URL`, in place of rouse-events; the Secret rouse-nats may hold its credentials"},
		{&o.IngressClass, "ingress-class", "keep an Ingress of this `class` for each public host"},
		{&o.ParentGateway, "parent-gateway", "keep an HTTPRoute on the Gateway `NAMESPACE/NAME` for each public host"},
		{&o.ProxyPods, "proxy-pods", "believe the forwarded headers of the Pods `NAMESPACE/SELECTOR`"},
		{&o.RuntimeMirror, "runtime-mirror", "pull the runtimes' images from `REGISTRY/PREFIX`"},
	} {
		flags.Func(choice.name, choice.usage, func(value string) error {
			*choice.to = &value
			return nil
		})
	}
	replicas := flags.Int32("replicas", 0, "the `number` of controllers, and of gateways; 2 at first")
	eventReplicas := flags.Int32("event-replicas", 0, "the `number` of servers of the event storage, 3 or 1; 3 at first, and it cannot change later")
	flags.BoolVar(&f.uninstall, "uninstall", false, "remove the platform, and keep the CRDs, your objects, the settings, functions' code and stored events")
	f.waiting.register(cmd, "the platform is ready")
	f.dryRun.register(cmd)

	reached := false
	online := withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		cluster, err := install.Connect(ctx, c.config, c.say)
		if err != nil {
			// A cluster that answers with a refusal may hold earlier choices, so it does not count as absent.
			reached = apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
			return c.explainInstall(err)
		}
		if reached = true; f.uninstall {
			return c.explainInstall(c.uninstall(ctx, cluster, f))
		}
		return c.explainInstall(c.install(ctx, cluster, f))
	}).RunE
	flags.Lookup("namespace").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("replicas") {
			o.Replicas = replicas
		}
		if flags.Changed("event-replicas") {
			o.EventReplicas = eventReplicas
		}
		if err := f.validate(flags.Lookup("namespace").Value.String()); err != nil {
			return err
		}
		if f.dryRun != dryRunClient {
			err := online(cmd, args)
			if reached || f.dryRun == "" || o.Image == nil || cmd.Context().Err() != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Warning: this is a first install, checked by no cluster: %v\n", err)
		}
		objects, err := install.Render(*o)
		if err != nil {
			return err
		}
		return printObjects(cmd.OutOrStdout(), objects)
	}
	return cmd
}

func (f installFlags) validate(namespace string) error {
	switch {
	case namespace != "" && namespace != install.Namespace:
		return fmt.Errorf("the platform always lives in the namespace %s; leave out -n", install.Namespace)
	case f.uninstall && f.options != install.Options{}:
		return errors.New("--uninstall takes none of the flags that shape an install; leave them out")
	case f.uninstall && f.dryRun == dryRunClient:
		return errors.New("only the cluster knows what --uninstall would remove; give --dry-run with no value")
	}
	return f.options.Validate()
}

func (c *client) install(ctx context.Context, cluster *install.Cluster, f installFlags) error {
	c.announce("Checking an install of Rouse", install.Namespace)
	plan, err := cluster.Plan(ctx, f.options)
	if err != nil {
		return err
	}
	plan.Warn(ctx)
	if f.dryRun != "" {
		return printObjects(c.stdout, plan.Objects)
	}
	action, outcome := "Installing", "installed"
	if plan.Upgrades() {
		action, outcome = "Upgrading", "up to date"
	}
	c.announce(action+" Rouse", install.Namespace)
	if err := plan.Apply(ctx); err != nil {
		return err
	}
	if f.waiting.enabled {
		bounded, cancel := f.waiting.bound(ctx)
		defer cancel()
		if err := plan.Wait(bounded); err != nil {
			return err
		}
		outcome += " and ready"
	}
	plan.Advise(ctx)
	_, err = fmt.Fprintln(c.stdout, "Rouse is", outcome)
	return err
}

func (c *client) uninstall(ctx context.Context, cluster *install.Cluster, f installFlags) error {
	action, outcome := "Removing Rouse", "deleted"
	if f.dryRun != "" {
		action, outcome = "Checking the removal of Rouse", "would be deleted"
	}
	c.announce(action, install.Namespace)
	ctx, cancel := f.waiting.bound(ctx)
	defer cancel()
	found := false
	err := cluster.Uninstall(ctx, f.dryRun != "", f.waiting.enabled, func(name string) {
		found = true
		fmt.Fprintln(c.stdout, name, outcome)
	})
	switch {
	case err != nil:
	case !found:
		c.say("Rouse is not installed there")
	case f.dryRun == "":
		c.say("%s", install.Kept)
	}
	return err
}

// explainInstall takes the place of the remedies in explain, which are those of one machine.
func (c *client) explainInstall(err error) error {
	var network *net.OpError
	switch {
	case errors.Is(err, context.Canceled):
	case errors.As(err, &network):
		return fmt.Errorf("cannot reach a cluster at %s, named in %s (%w); choose one with --kubeconfig or --context", c.config.Host, c.kubeconfig, network.Err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w\nThis command needs the rights of cluster-admin, and the consent of the cluster's policies", err)
	}
	return err
}
