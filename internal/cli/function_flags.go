package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/source"
)

// functionFlags are those of Kubeless's deploy and update. One that is not given changes nothing.
type functionFlags struct {
	previewFlags
	given func(flag string) bool

	runtime, handler, file, dependencies, timeout string
	cpu, memory, image, pullPolicy, account       string
	env, labels, secrets, nodeSelectors           []string
	port, servicePort                             uint16
	headless                                      bool
}

func (f *functionFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.given = flags.Changed
	flags.StringVarP(&f.runtime, "runtime", "r", "", "the runtime's `name`, one that get-server-config lists")
	flags.StringVar(&f.handler, "handler", "", "the `MODULE.FUNCTION` to call; without one, the source is a program that listens on $PORT")
	flags.StringVarP(&f.file, "from-file", "f", "", "the `path` or URL of the source")
	flags.StringVarP(&f.dependencies, "dependencies", "d", "", "the `path` or URL of the dependency file")
	flags.StringSliceVarP(&f.env, "env", "e", nil, "the whole environment, as `NAME=VALUE` or NAME:VALUE, with commas between")
	flags.StringSliceVarP(&f.labels, "label", "l", nil, "labels to add, as `KEY=VALUE` or KEY:VALUE, with commas between")
	flags.StringSliceVar(&f.nodeSelectors, "node-selectors", nil, "the labels of nodes, as `KEY=VALUE` or KEY:VALUE, with commas between")
	flags.StringSliceVar(&f.secrets, "secrets", nil, "put the keys of the Secret `NAME` into files in /NAME")
	flags.StringVar(&f.cpu, "cpu", "", "an instance's CPU request and `limit`, such as 500m")
	flags.StringVar(&f.memory, "memory", "", "an instance's memory request and `limit`, such as 256Mi")
	flags.StringVar(&f.timeout, "timeout", "", "the `seconds` that a call may take, 180 at first")
	flags.Uint16Var(&f.port, "port", 0, "the `port` that the function listens on, 8080 at first")
	flags.Uint16Var(&f.servicePort, "servicePort", 0, "the `port` for callers inside the platform; 0 means the same as --port")
	flags.StringVar(&f.image, "runtime-image", "", "an `image` to run in place of source")
	flags.StringVar(&f.pullPolicy, "image-pull-policy", "", "the `policy` for that image: Always, as at first, IfNotPresent or Never")
	flags.StringVar(&f.account, "service-account", "", "the service account's `name`")
	flags.BoolVar(&f.headless, "headless", false, "ask for no cluster IP")
	f.previewFlags.register(cmd, functionKind.Kind)
}

// cutPair splits at the first = or :, as Kubeless does.
func cutPair(item string) (key, value string) {
	if at := strings.IndexAny(item, "=:"); at >= 0 {
		return item[:at], item[at+1:]
	}
	return item, ""
}

func pairs(items []string) map[string]string {
	all := map[string]string{}
	for _, item := range items {
		key, value := cutPair(item)
		all[key] = value
	}
	return all
}

// assign passes over an empty value, which scripts give for a variable that is not set.
func assign[T ~string](field *T, value string) {
	if value != "" {
		*field = T(value)
	}
}

func (f *functionFlags) edit(ctx context.Context, c *client, fn *functions.Function) (err error) {
	spec := &fn.Spec
	assign(&spec.Runtime, f.runtime)
	assign(&spec.Handler, f.handler)
	assign(&spec.Timeout, f.timeout)
	if len(f.labels) > 0 && fn.Labels == nil {
		fn.Labels = map[string]string{}
	}
	maps.Copy(fn.Labels, pairs(f.labels))
	_, _, handlerErr := function.Handler(spec)
	_, timeoutErr := function.Timeout(spec)
	if err := errors.Join(handlerErr, timeoutErr, editPod(spec, f.editPod), editBlock(&spec.Service, f.editService)); err != nil {
		return err
	}
	if f.file != "" {
		if err := f.setCode(ctx, c, spec); err != nil {
			return err
		}
	}
	if f.dependencies != "" {
		content := spec.Content()
		content.Deps = false
		spec.FunctionContentType = content.String()
		spec.Deps, err = c.readDependencies(ctx, f.dependencies)
	}
	return err
}

func openSource(ctx context.Context, from string) (*source.Source, error) {
	if !isURL(from) {
		return source.Open(ctx, from)
	}
	src, err := source.Download(ctx, from)
	if err != nil {
		// Wrapped, a network error would be taken for one of the server's.
		return nil, errors.New("--from-file: cannot download " + from + ": " + err.Error())
	}
	return src, nil
}

func (f *functionFlags) setCode(ctx context.Context, c *client, spec *functions.FunctionSpec) error {
	src, err := openSource(ctx, f.file)
	if err != nil {
		return err
	}
	defer src.Close()
	var k code
	switch {
	case isURL(f.file):
		k = newCode(src, functions.ContentURL, f.file)
	case f.dryRun:
		k, err = inline(src)
	default:
		k, err = c.send(ctx, src)
	}
	// Kubeless took no folders, so no script expects a folder's dependency file to be passed over.
	if src.IsFolder || src.Packing != "" && spec.Content().Deps {
		k.contentType += "+" + functions.ContentDeps
	}
	k.set(spec)
	return err
}

func (f *functionFlags) editPod(pod *corev1.PodTemplateSpec, container *corev1.Container) error {
	if !slices.Contains([]corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, corev1.PullPolicy(f.pullPolicy)) {
		return fmt.Errorf("--image-pull-policy is %q; give Always, IfNotPresent or Never", f.pullPolicy)
	}
	assign(&container.Image, f.image)
	assign(&container.ImagePullPolicy, f.pullPolicy)
	assign(&pod.Spec.ServiceAccountName, f.account)
	if len(f.nodeSelectors) > 0 {
		pod.Spec.NodeSelector = pairs(f.nodeSelectors)
	}
	if len(f.env) > 0 {
		container.Env = nil
	}
	for _, item := range f.env {
		name, value := cutPair(item)
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	resources := &container.Resources
	for name, value := range map[corev1.ResourceName]string{corev1.ResourceCPU: f.cpu, corev1.ResourceMemory: f.memory} {
		switch value {
		case "":
		case "0": // Kubeless's way to say none
			delete(resources.Limits, name)
			delete(resources.Requests, name)
		default:
			if err := setLimit(resources, name, value); err != nil {
				return err
			}
			if resources.Requests == nil {
				resources.Requests = corev1.ResourceList{}
			}
			resources.Requests[name] = resources.Limits[name]
		}
	}
	for _, name := range f.secrets {
		if err := mountSecret(&pod.Spec.Volumes, container, name); err != nil {
			return err
		}
	}
	return nil
}

func (f *functionFlags) editService(service *corev1.ServiceSpec) error {
	if f.port == 0 && !f.given("servicePort") && !f.given("headless") {
		return nil
	}
	port := functionPort(service)
	follows := port.Port == port.TargetPort.IntVal || f.given("servicePort")
	if f.port != 0 {
		port.TargetPort = intstr.FromInt32(int32(f.port))
	}
	if f.servicePort != 0 {
		port.Port = int32(f.servicePort)
	} else if follows && port.TargetPort.IntVal != 0 {
		port.Port = port.TargetPort.IntVal
	}
	if f.headless {
		service.ClusterIP = corev1.ClusterIPNone
	} else if f.given("headless") {
		service.ClusterIP = ""
	}
	return nil
}
