package rbac

import (
	"bufio"
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"
	rbacclient "k8s.io/client-go/kubernetes/typed/rbac/v1"
)

//go:embed builtin.yaml
var builtin []byte

// Install puts the roles that every cluster has, and the ClusterRoles and ClusterRoleBindings of a
// manifest, as they are meant to be. It writes only what differs.
func Install(ctx context.Context, client rbacclient.RbacV1Interface, manifest []byte) error {
	documents := yaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(slices.Concat(builtin, []byte("---\n"), manifest))))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return aggregate(ctx, client.ClusterRoles())
		}
		if err != nil {
			return err
		}
		obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(document, nil, nil)
		switch want := obj.(type) {
		case *rbacv1.ClusterRole:
			err = put(ctx, client.ClusterRoles(), want, func(stored *rbacv1.ClusterRole) {
				if stored.AggregationRule = want.AggregationRule; want.AggregationRule == nil {
					stored.Rules = want.Rules
				}
			})
		case *rbacv1.ClusterRoleBinding:
			err = put(ctx, client.ClusterRoleBindings(), want, func(stored *rbacv1.ClusterRoleBinding) { stored.Subjects = want.Subjects })
		}
		if err != nil {
			return fmt.Errorf("installing the built-in roles: %w", err)
		}
	}
}

type store[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

// put leaves alone an object that its annotation marks as the operator's, as Kubernetes does.
func put[T interface {
	metav1.Object
	DeepCopy() T
}](ctx context.Context, in store[T], want T, restore func(stored T)) error {
	stored, err := in.Get(ctx, want.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = in.Create(ctx, want, metav1.CreateOptions{})
		return err
	}
	if err != nil || stored.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false" {
		return err
	}
	restored := stored.DeepCopy()
	restored.SetLabels(labels.Merge(stored.GetLabels(), want.GetLabels()))
	if restore(restored); !equality.Semantic.DeepEqual(restored, stored) {
		_, err = in.Update(ctx, restored, metav1.UpdateOptions{})
	}
	return err
}
