package cli

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

// deployedAtAnnotation makes every deploy change the template. Without it, a tag that has moved
// to a new image would give no new revision.
const deployedAtAnnotation = "rouse.dev/deployed-at"

// deployFlags are the parts of a Service that deploy can set.
type deployFlags struct {
	given func(flag string) bool

	port, cpu, memory, pullSecret   string
	env, envFromSecrets             []string
	concurrency, minScale, maxScale uint32
	private                         bool
}

func newDeploy() *cobra.Command {
	var name string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "deploy IMAGE",
		Short: "Run an image as a service, and print its URL",
		Long: `Create a service from an image, or give an existing service a new revision.
Whatever the flags do not mention stays as it is. The URL is the last line of output.`,
		Example: `  rouse deploy ghcr.io/acme/shop:1.4 --env MODE=live --memory 256Mi
  rouse deploy ghcr.io/acme/shop:1.5 --env MODE- --max-scale 10`,
		Args:              needArgs(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := cmd.Flags()
	f := deployFlags{given: flags.Changed}
	flags.StringVar(&name, "name", "", "the service's `name`; the default is the last part of the image's")
	flags.StringVarP(&f.port, "port", "p", "", "the `port` that the program listens on, 8080 at first; write h2c:PORT for gRPC")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `NAME=VALUE` in the environment, or remove it with NAME-; repeatable")
	flags.StringArrayVar(&f.envFromSecrets, "env-from-secret", nil, "make a variable of each key of the Secret `NAME`, or stop with NAME-; repeatable")
	flags.StringVar(&f.cpu, "cpu", "", "an instance's CPU `limit`, such as 500m or 2; empty removes it")
	flags.StringVar(&f.memory, "memory", "", "an instance's memory `limit`, such as 256Mi; empty removes it")
	flags.Uint32Var(&f.concurrency, "concurrency", 0, "the most `requests` that an instance gets at a time; 0 means no limit")
	flags.Uint32Var(&f.minScale, "min-scale", 0, "the fewest `instances`; 0 lets the service sleep")
	flags.Uint32Var(&f.maxScale, "max-scale", 0, "the most `instances`; 0 means no limit")
	flags.StringVar(&f.pullSecret, "pull-secret", "", "the `name` of the Secret with the registry's password; empty removes it")
	flags.BoolVar(&f.private, "private", false, "answer only other services and mapped domains; --private=false undoes it")
	waiting.register(cmd, "the service is ready")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		image := args[0]
		if strings.IndexAny(image, "./") == 0 {
			return fmt.Errorf("%s is a path, and deploy takes an image's name; send an archive with `rouse image load`, or a manifest with `rouse apply -f`", image)
		}
		if name == "" {
			name = nameForImage(image)
		}
		if len(validation.IsDNS1035Label(name)) > 0 {
			return fmt.Errorf("%q cannot name a service; give --name up to 63 lower-case letters, digits and dashes, beginning with a letter", name)
		}
		c.announce(fmt.Sprintf("Deploying %s as service %s", image, name), c.namespace)
		svc, err := c.deploy(ctx, name, image, f)
		if err != nil {
			return err
		}
		if !waiting.enabled {
			c.noteIfPinned(svc, "")
		} else if svc, err = c.awaitReady(ctx, waiting, c.namespace, name); err != nil {
			return err
		}
		if svc.Status.URL == "" {
			c.say("%s: there is no URL yet; %s will show it", name, c.suggest(c.namespace, "describe", name))
			return nil
		}
		_, err = fmt.Fprintln(c.stdout, svc.Status.URL)
		return err
	})
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameForImage(image string) string {
	repository, _, _ := strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(repository), ":")
	return notInName.ReplaceAllString(strings.ToLower(name), "-")
}

func (c *client) deploy(ctx context.Context, name, image string, f deployFlags) (svc *servingv1.Service, err error) {
	services := c.services(c.namespace)
	err = retryRaces(func() error {
		svc, err = services.Get(ctx, name, metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		switch {
		case isNew:
			svc = &servingv1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}
			svc.Spec.Template.Spec.Containers = make([]corev1.Container, 1)
		case err != nil:
			return err
		case svc.DeletionTimestamp != nil:
			return fmt.Errorf("service %s is being deleted; deploy it again once it is gone", name)
		}
		if err := f.edit(&svc.Spec.Template, image); err != nil {
			return err
		}
		if f.private {
			metav1.SetMetaDataLabel(&svc.ObjectMeta, servingv1.VisibilityLabel, servingv1.VisibilityClusterLocal)
		} else if f.given("private") {
			delete(svc.Labels, servingv1.VisibilityLabel)
		}
		if isNew {
			svc, err = services.Create(ctx, svc, metav1.CreateOptions{FieldManager: fieldManager})
			return explainCreate(err, c.namespace)
		}
		svc, err = services.Update(ctx, svc, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	return svc, err
}

func (f deployFlags) edit(template *servingv1.RevisionTemplateSpec, image string) error {
	spec := &template.Spec
	container := spec.ServingContainer()
	if container == nil {
		return fmt.Errorf("no container of the service declares a port, so none can take %s; use `rouse apply`", image)
	}
	container.Image = image
	template.Name = "" // a name that the user chose belongs to the previous revision
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, deployedAtAnnotation, time.Now().UTC().Format(time.RFC3339Nano))

	scale := func(flag, olderSpelling string, n uint32) {
		if f.given(flag) {
			delete(template.Annotations, settings.ScalingPrefix+olderSpelling)
			template.Annotations[settings.ScalingPrefix+flag] = fmt.Sprint(n)
		}
	}
	scale("min-scale", "minScale", f.minScale)
	scale("max-scale", "maxScale", f.maxScale)
	if f.given("concurrency") {
		spec.ContainerConcurrency = new(int64(f.concurrency))
	}
	if f.pullSecret != "" {
		spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: f.pullSecret}}
	} else if f.given("pull-secret") {
		spec.ImagePullSecrets = nil
	}
	if f.given("port") {
		if err := setPort(container, f.port); err != nil {
			return err
		}
	}
	for name, value := range map[corev1.ResourceName]string{corev1.ResourceCPU: f.cpu, corev1.ResourceMemory: f.memory} {
		if f.given(string(name)) {
			if err := setLimit(&container.Resources, name, value); err != nil {
				return err
			}
		}
	}
	for _, name := range f.envFromSecrets {
		if err := setEnvFromSecret(container, name); err != nil {
			return err
		}
	}
	for _, setting := range f.env {
		if err := setEnv(container, setting); err != nil {
			return err
		}
	}
	return nil
}

func setPort(container *corev1.Container, value string) error {
	protocol, digits, named := strings.Cut(value, ":")
	if !named {
		digits = value
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 || named && protocol != "h2c" && protocol != "http1" {
		return fmt.Errorf("--port is %q; give a number from 1 to 65535, alone or after h2c: or http1:, as in h2c:9000", value)
	}
	if len(container.Ports) == 0 {
		container.Ports = make([]corev1.ContainerPort, 1)
	}
	port := &container.Ports[0]
	// A probe that spells out the old port would go on checking a port that nothing listens on.
	for _, probe := range []*corev1.Probe{container.ReadinessProbe, container.LivenessProbe, container.StartupProbe} {
		moveProbe(probe, port.ContainerPort, int32(number))
	}
	port.ContainerPort = int32(number)
	if named {
		port.Name = protocol
	}
	return nil
}

func moveProbe(probe *corev1.Probe, from, to int32) {
	switch {
	case probe == nil || from == 0:
	case probe.HTTPGet != nil && probe.HTTPGet.Port.IntVal == from:
		probe.HTTPGet.Port.IntVal = to
	case probe.TCPSocket != nil && probe.TCPSocket.Port.IntVal == from:
		probe.TCPSocket.Port.IntVal = to
	case probe.GRPC != nil && probe.GRPC.Port == from:
		probe.GRPC.Port = to
	}
}

func setLimit(resources *corev1.ResourceRequirements, name corev1.ResourceName, value string) error {
	if value == "" {
		delete(resources.Limits, name)
		return nil
	}
	limit, err := resource.ParseQuantity(value)
	// To Kubernetes, 256m of memory is a quarter of a byte.
	if err != nil || limit.Sign() <= 0 || name == corev1.ResourceMemory && limit.Value() < 1<<20 {
		return fmt.Errorf("--%s is %q; give CPU as 500m or 2, and memory as 256Mi or 1Gi", name, value)
	}
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
	resources.Limits[name] = limit
	return nil
}
