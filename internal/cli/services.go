package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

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
	list, err := c.revisionAPI(svc.Namespace).List(ctx, metav1.ListOptions{LabelSelector: servingv1.ConfigurationLabel + "=" + svc.Name})
	if err != nil {
		return nil, err
	}
	generation := func(r servingv1.Revision) int {
		n, _ := strconv.Atoi(r.Labels[servingv1.ConfigurationGenerationLabel])
		return n
	}
	revisions := slices.DeleteFunc(list.Items, func(r servingv1.Revision) bool { return r.DeletionTimestamp != nil })
	slices.SortFunc(revisions, func(a, b servingv1.Revision) int { return cmp.Compare(generation(b), generation(a)) })
	return revisions, nil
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
