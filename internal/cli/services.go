package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/util/retry"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func (c *client) services(namespace string) *gentype.ClientWithList[*servingv1.Service, *servingv1.ServiceList] {
	return gentype.NewClientWithList("services", c.api, c.params, namespace,
		func() *servingv1.Service { return &servingv1.Service{} },
		func() *servingv1.ServiceList { return &servingv1.ServiceList{} })
}

// unbuiltError is about a function that has no Service, as no build of it has succeeded.
type unbuiltError struct {
	function *functions.Function
	inspect  string
}

func (e *unbuiltError) Error() string {
	return fmt.Sprintf("function %s has no revision yet; %s shows why", e.function.Name, e.inspect)
}

func (c *client) service(ctx context.Context, name string) (*servingv1.Service, error) {
	svc, err := c.services(c.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if fn, _ := c.findFunction(ctx, name); fn != nil {
			return nil, &unbuiltError{function: fn, inspect: c.suggest(c.namespace, "describe", name)}
		}
		return nil, fmt.Errorf("there is no service %q in namespace %s; `rouse list -A` shows those that exist", name, c.namespace)
	}
	return svc, err
}

// revisions returns a service's revisions, the newest first.
func (c *client) revisions(ctx context.Context, svc *servingv1.Service) ([]servingv1.Revision, error) {
	var list servingv1.RevisionList
	err := c.api.Get().Namespace(svc.Namespace).Resource("revisions").
		Param("labelSelector", servingv1.ConfigurationLabel+"="+svc.Name).Do(ctx).Into(&list)
	generation := func(r servingv1.Revision) int {
		n, _ := strconv.Atoi(r.Labels[servingv1.ConfigurationGenerationLabel])
		return n
	}
	revisions := slices.DeleteFunc(list.Items, func(r servingv1.Revision) bool { return r.DeletionTimestamp != nil })
	slices.SortFunc(revisions, func(a, b servingv1.Revision) int { return cmp.Compare(generation(b), generation(a)) })
	return revisions, err
}

func (c *client) findRevision(svc *servingv1.Service, revisions []servingv1.Revision, name string) (*servingv1.Revision, error) {
	for i := range revisions {
		if revisions[i].Name == name {
			return &revisions[i], nil
		}
	}
	if "@"+name == latestTarget {
		return nil, fmt.Errorf("service %s has no revision %q; write %s for the latest ready one", svc.Name, name, latestTarget)
	}
	return nil, fmt.Errorf("service %s has no revision %q; %s lists its revisions", svc.Name, name, c.suggest(svc.Namespace, "describe", svc.Name))
}

// retryRaces repeats a read and write for as long as another writer gets in between, up to a few seconds.
func retryRaces(readAndWrite func() error) error {
	lost := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Factor: 1.25, Jitter: 1}, lost, readAndWrite)
	if lost(err) {
		return fmt.Errorf("something else keeps changing the object, so try again later: %w", err)
	}
	return err
}
