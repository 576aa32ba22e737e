package install

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/doctor"
)

// Examine checks whether the platform can run on a cluster, or if it is installed, whether it does. It changes nothing.
func Examine(ctx context.Context, config *rest.Config) (f doctor.Findings, err error) {
	c, err := Connect(ctx, config, func(string, ...any) {})
	if err != nil {
		return nil, err
	}
	f.Add("kubernetes", doctor.OK, "%s runs %s or later", config.Host, oldest)
	if all, err := isAdministrator(ctx, config); err != nil {
		return nil, err
	} else if !all {
		f.Add("rights", doctor.Failure, "installing and these checks need the role cluster-admin: use a kubeconfig that has it")
		return f, nil
	}
	f.Judge("other platforms", c.refuseRivals(ctx), "no Knative or Kubeless is running")
	for _, examine := range []func(context.Context, *doctor.Findings) error{c.examineNodes, c.examineMetrics, c.examinePlatform} {
		if err := examine(ctx, &f); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func isAdministrator(ctx context.Context, config *rest.Config) (bool, error) {
	api, err := authorization.NewForConfig(config)
	if err != nil {
		return false, err
	}
	everything := authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}}
	review, err := api.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{Spec: everything}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (c *Cluster) examineNodes(ctx context.Context, f *doctor.Findings) error {
	nodes, err := list[corev1.Node](ctx, c.in("Node", ""), metav1.ListOptions{})
	usable := slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		return !ready || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
	})
	switch len(usable) {
	case 0: // an autoscaler may add one, or the platform's Pods may tolerate the taints
		f.Add("nodes", doctor.Warning, "none of %d is ready and free of taints, so Pods may wait: see `kubectl describe nodes`", len(nodes))
	case 1:
		f.Add("nodes", doctor.Warning, "one takes Pods, so its loss stops every service: add another")
	default:
		f.Add("nodes", doctor.OK, "%d of %d take Pods", len(usable), len(nodes))
	}
	return err
}

func (c *Cluster) examineMetrics(ctx context.Context, f *doctor.Findings) error {
	_, err := c.in("APIService", "").Get(ctx, "v1beta1.metrics.k8s.io", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		f.Add("metrics API", doctor.Warning, "without it no revision's CPU or memory is shown or scaled on: install metrics-server")
		return nil
	}
	f.Add("metrics API", doctor.OK, "it is installed")
	return err
}

func (c *Cluster) examineStorage(ctx context.Context, f *doctor.Findings) error {
	classes, err := list[storagev1.StorageClass](ctx, c.in("StorageClass", ""), metav1.ListOptions{})
	if i := slices.IndexFunc(classes, func(class storagev1.StorageClass) bool {
		return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	}); i >= 0 {
		f.Add("storage", doctor.OK, "the default class is %s", classes[i].Name)
	} else {
		f.Add("storage", doctor.Warning, "functions and stored events need volumes, and there is no default class: add one, or install with --s3 and --nats")
	}
	return err
}

func (c *Cluster) examinePlatform(ctx context.Context, f *doctor.Findings) error {
	if installed, err := get[appsv1.Deployment](ctx, c.in("Deployment", Namespace), controller); err != nil {
		return err
	} else if installed == nil {
		f.Add("platform", doctor.Warning, "it is not installed: run `rouse install --image IMAGE --domain DOMAIN`")
		return c.examineStorage(ctx, f)
	}
	for _, part := range []struct {
		name   string
		result doctor.Result
		lost   string
	}{
		{controller, doctor.Failure, "no change or wake is made"}, {gateway, doctor.Failure, "no request is served"},
		{store, doctor.Warning, "functions cannot be built or started"}, {events, doctor.Warning, "no event is stored"},
	} {
		if err := c.examinePart(ctx, f, part.name, part.result, part.lost); err != nil {
			return err
		}
	}
	lacking, err := c.apiAvailable(ctx)
	if err != nil {
		return err
	} else if lacking != "" {
		f.Add("API", doctor.Failure, "the API server cannot use %s (%s): let it reach the controller's Pods on port 9443", apiService, lacking)
	} else {
		f.Add("API", doctor.OK, "the API server reaches the controller")
	}
	return c.examineEntrance(ctx, f)
}

// examinePart has the result given if none of a part's Pods is ready.
func (c *Cluster) examinePart(ctx context.Context, f *doctor.Findings, name string, result doctor.Result, lost string) error {
	pods, err := list[corev1.Pod](ctx, c.in("Pod", Namespace), podsOf(name))
	if err != nil {
		return err
	}
	ready, why := 0, ""
	for _, pod := range pods {
		if fault := trouble(pod); fault != "" {
			why = fault
		} else if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning {
			ready++
		}
	}
	inspect := "see `kubectl -n " + Namespace + " describe pods -l " + podsOf(name).LabelSelector + "`"
	switch {
	case name == events && len(pods) == 0:
		if set, err := get[appsv1.StatefulSet](ctx, c.in("StatefulSet", Namespace), events); set == nil { // the operator's NATS stands in
			return err
		}
		fallthrough
	case ready == 0 && why == "":
		f.Add(name, result, "no Pod runs, so %s: run `rouse install --replicas 2`, and see `kubectl -n %s get events`", lost, Namespace)
	case ready == 0:
		f.Add(name, result, "no Pod is ready (%s), so %s: %s", why, lost, inspect)
	case why != "":
		f.Add(name, doctor.Warning, "%d of %d Pods are ready (%s): %s", ready, len(pods), why, inspect)
	default:
		f.Add(name, doctor.OK, "%d of %[1]d Pods are ready", ready)
	}
	return nil
}

func (c *Cluster) examineEntrance(ctx context.Context, f *doctor.Findings) error {
	service, err := get[corev1.Service](ctx, c.in("Service", Namespace), gateway)
	if err != nil {
		return err
	}
	if service != nil && service.Spec.Type == corev1.ServiceTypeLoadBalancer && len(service.Status.LoadBalancer.Ingress) == 0 {
		f.Add("load balancer", doctor.Warning, "the Service %s has no address: give the cluster a load balancer, or run `rouse install` with --service-type NodePort or --ingress-class", gateway)
	}
	settings, err := get[corev1.ConfigMap](ctx, c.in("ConfigMap", Namespace), configDomain)
	if settings == nil {
		settings = new(corev1.ConfigMap)
	}
	domains := slices.DeleteFunc(slices.Sorted(maps.Keys(settings.Data)), func(key string) bool { return key == "_example" || strings.HasPrefix(key, "svc.") })
	if len(domains) == 0 {
		f.Add("domain", doctor.Warning, "there is none, so hosts are cluster-local: run `rouse install --domain apps.example.com`")
	} else {
		f.Add("domain", doctor.OK, "hosts end in %s", strings.Join(domains, " or "))
	}
	return err
}
