package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/function"
)

var functionKind = functions.GroupVersion.WithKind("Function")

func (c *client) function(ctx context.Context, name string) (*functions.Function, error) {
	fn, err := c.findFunction(ctx, name)
	if err == nil && fn == nil {
		err = fmt.Errorf("there is no function %q in namespace %s; %s shows those that exist", name, c.namespace, c.suggest(c.namespace, "function", "list"))
	}
	return fn, err
}

// findFunction returns nil if there is none.
func (c *client) findFunction(ctx context.Context, name string) (*functions.Function, error) {
	fn, err := c.functions(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil {
		return fn, nil
	} else if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return nil, err
}

func belongsToFunction(svc metav1.Object) bool { return function.Owner(svc) != "" }

func (c *client) functionRoute(namespace, name, route string) *rest.Request {
	return c.ownRoute(http.MethodGet, namespace, "functions").Name(name).SubResource(route)
}

func (c *client) runtimes(ctx context.Context) (table []functions.Runtime, err error) {
	if err = getJSON(ctx, c.api.Get().AbsPath(ownRoutes, "runtimes"), &table); apierrors.IsNotFound(err) {
		err = fmt.Errorf("the server at %s runs no functions; choose one that does with --kubeconfig or --context", c.config.Host)
	}
	return table, err
}

// editBlock changes one of the parts of a Function's spec that have no schema. It stays as it was written unless edit changes it.
func editBlock[T any](block **runtime.RawExtension, edit func(*T) error) (err error) {
	var before, after T
	if *block != nil {
		for _, into := range []*T{&before, &after} {
			if err := json.Unmarshal((*block).Raw, into); err != nil {
				return fmt.Errorf("the stored function cannot be read (%w); repair it with `rouse apply`", err)
			}
		}
	}
	if err := edit(&after); err != nil || equality.Semantic.DeepEqual(before, after) {
		return err
	}
	*block = &runtime.RawExtension{}
	(*block).Raw, err = json.Marshal(after)
	return err
}

// editPod passes edit a function's Pod template, and the container that runs the code.
func editPod(spec *functions.FunctionSpec, edit func(*corev1.PodTemplateSpec, *corev1.Container) error) error {
	return editBlock(&spec.Deployment, func(deployment *appsv1.Deployment) error {
		pod := &deployment.Spec.Template
		if len(pod.Spec.Containers) > 0 {
			return edit(pod, &pod.Spec.Containers[0])
		}
		var container corev1.Container
		err := edit(pod, &container)
		if !equality.Semantic.DeepEqual(container, corev1.Container{}) {
			pod.Spec.Containers = []corev1.Container{container}
		}
		return err
	})
}

// functionPort returns the port that counts, after adding Kubeless's usual one if there is none.
func functionPort(service *corev1.ServiceSpec) *corev1.ServicePort {
	if len(service.Ports) == 0 {
		service.Type = corev1.ServiceTypeClusterIP
		service.Ports = []corev1.ServicePort{{Name: "http-function-port", Protocol: corev1.ProtocolTCP, Port: 8080, TargetPort: intstr.FromInt32(8080)}}
	}
	return &service.Ports[0]
}

// createFunction refuses a name that a service has.
func (c *client) createFunction(ctx context.Context, fn *functions.Function) (*functions.Function, error) {
	if svc, err := c.services(c.namespace).Get(ctx, fn.Name, metav1.GetOptions{}); err == nil && !belongsToFunction(svc) {
		return nil, fmt.Errorf("%s is a service that runs an image, and a function cannot take its place; choose another name, or first run %s",
			fn.Name, c.suggest(c.namespace, "delete", fn.Name))
	}
	created, err := c.functions(c.namespace).Create(ctx, fn, metav1.CreateOptions{FieldManager: fieldManager})
	return created, explainCreate(err, c.namespace)
}

// updateFunction stores fn if it differs from stored, or else has a failed one tried again. Either
// way the generation rises, so that the status tells when the server has acted.
func (c *client) updateFunction(ctx context.Context, stored, fn *functions.Function) (*functions.Function, error) {
	if stored.DeletionTimestamp != nil {
		return nil, fmt.Errorf("function %s is being deleted; deploy it again once it is gone", fn.Name)
	}
	if equality.Semantic.DeepEqual(stored.Spec, fn.Spec) {
		if equality.Semantic.DeepEqual(stored.ObjectMeta, fn.ObjectMeta) && !stored.IsFailed() {
			return stored, nil
		}
		if err := editPod(&fn.Spec, func(pod *corev1.PodTemplateSpec, _ *corev1.Container) error {
			stampDeployedAt(&pod.ObjectMeta)
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return c.functions(c.namespace).Update(ctx, fn, metav1.UpdateOptions{FieldManager: fieldManager})
}

func kubelessLabels(name string) map[string]string {
	return map[string]string{functions.CreatedByLabel: functions.CreatedBy, functions.FunctionLabel: name}
}

// functionsNamed returns every function for no names. They are fit to print.
func (c *client) functionsNamed(ctx context.Context, names []string) ([]functions.Function, error) {
	found := []functions.Function{}
	if len(names) == 0 {
		list, err := c.functions(c.namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		found = append(found, list.Items...)
	}
	for _, name := range names {
		fn, err := c.function(ctx, name)
		if err != nil {
			return nil, err
		}
		found = append(found, *fn)
	}
	for i := range found {
		fitToPrint(&found[i], functionKind)
	}
	return found, nil
}
