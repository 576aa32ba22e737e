package corekinds

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/apiserver/pkg/warning"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/token"
)

var serviceAccounts = kind[*corev1.ServiceAccount]{
	plural: "serviceaccounts", empty: &corev1.ServiceAccount{}, emptyList: &corev1.ServiceAccountList{},
	shortNames: []string{"sa"},
	validName:  validation.ValidateServiceAccountName,
	columns:    []column[*corev1.ServiceAccount]{nameColumn[*corev1.ServiceAccount](), ageColumn[*corev1.ServiceAccount]()},
}

// tokenRequests is the subresource behind `kubectl create token`.
type tokenRequests struct {
	accounts rest.Getter
	issuer   *token.Issuer
}

var tokenRequestKind = authenticationv1.SchemeGroupVersion.WithKind("TokenRequest")

func (tokenRequests) New() runtime.Object { return &authenticationv1.TokenRequest{} }
func (tokenRequests) Destroy()            {}

func (tokenRequests) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return tokenRequestKind
}

func (t tokenRequests) Create(ctx context.Context, name string, obj runtime.Object, _ rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	request := obj.(*authenticationv1.TokenRequest)
	spec, path := &request.Spec, field.NewPath("spec")
	var errs field.ErrorList
	seconds, longest := ptr.Deref(spec.ExpirationSeconds, int64(token.DefaultLifetime.Seconds())), int64(token.LongestLifetime.Seconds())
	if seconds < int64(token.ShortestLifetime.Seconds()) {
		errs = append(errs, field.Invalid(path.Child("expirationSeconds"), seconds, fmt.Sprintf("a token lasts at least %v", token.ShortestLifetime)))
	}
	if spec.BoundObjectRef != nil {
		errs = append(errs, field.Forbidden(path.Child("boundObjectRef"), "on one machine only an instance's own tokens are bound to an object; leave it out"))
	}
	if len(errs) > 0 {
		return nil, apierrors.NewInvalid(tokenRequestKind.GroupKind(), name, errs)
	}
	found, err := t.accounts.Get(ctx, name, &metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	if seconds > longest {
		warning.AddWarning(ctx, "", "the token lasts a year, which is the longest")
	}
	account := found.(*corev1.ServiceAccount)
	request.Name, request.Namespace, spec.ExpirationSeconds = account.Name, account.Namespace, new(min(seconds, longest))
	if len(spec.Audiences) == 0 {
		spec.Audiences = []string{token.APIAudience}
	}
	if request.Status = (authenticationv1.TokenRequestStatus{}); dryrun.IsDryRun(options.DryRun) {
		return request, nil
	}
	request.Status.Token, request.Status.ExpirationTimestamp.Time, err = t.issuer.Grant(account, spec.Audiences, time.Duration(*spec.ExpirationSeconds)*time.Second)
	return request, err
}
