package corekinds

import (
	"context"
	"reflect"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"rouse.dev/rouse/internal/apiserver/rbac"
	"rouse.dev/rouse/internal/token"
)

// Access is what the reviews ask: the same that lets requests in.
type Access struct {
	Tokens   *token.Issuer
	Accounts authenticator.Token
	Roles    *rbac.Authorizer
}

func registerReviews(s *runtime.Scheme) {
	addTypes(s, authenticationv1.SchemeGroupVersion, &authenticationv1.TokenRequest{}, &authenticationv1.TokenReview{}, &authenticationv1.SelfSubjectReview{})
	addTypes(s, authorizationv1.SchemeGroupVersion, &authorizationv1.SubjectAccessReview{}, &authorizationv1.LocalSubjectAccessReview{},
		&authorizationv1.SelfSubjectAccessReview{}, &authorizationv1.SelfSubjectRulesReview{})
}

// A review is a question that a client asks by creating an object. The function fills in its status, and nothing is stored.
type review[T object] func(ctx context.Context, asker user.Info, question T) error

func (review[T]) Destroy() {}

func (review[T]) New() runtime.Object {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func (review[T]) GetSingularName() string { return strings.ToLower(reflect.TypeFor[T]().Elem().Name()) }

func (r review[T]) NamespaceScoped() bool {
	_, local := r.New().(*authorizationv1.LocalSubjectAccessReview)
	return local
}

func (r review[T]) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	asker, _ := request.UserFrom(ctx)
	return obj, r(ctx, asker, obj.(T))
}

func (a Access) identityReviews() map[string]rest.Storage {
	return map[string]rest.Storage{
		"selfsubjectreviews": review[*authenticationv1.SelfSubjectReview](func(_ context.Context, asker user.Info, q *authenticationv1.SelfSubjectReview) error {
			q.Status.UserInfo = describeUser(asker)
			return nil
		}),
		"tokenreviews": review[*authenticationv1.TokenReview](func(ctx context.Context, _ user.Info, q *authenticationv1.TokenReview) error {
			if len(q.Spec.Audiences) > 0 {
				ctx = authenticator.WithAudiences(ctx, q.Spec.Audiences)
			}
			if holder, _, err := a.Accounts.AuthenticateToken(ctx, q.Spec.Token); err != nil {
				q.Status = authenticationv1.TokenReviewStatus{Error: err.Error()}
			} else {
				q.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: describeUser(holder.User), Audiences: holder.Audiences}
				q.Status.User.Groups = append(q.Status.User.Groups, user.AllAuthenticated)
			}
			return nil
		}),
	}
}

func describeUser(u user.Info) authenticationv1.UserInfo {
	info := authenticationv1.UserInfo{Username: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups(), Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range u.GetExtra() {
		info.Extra[key] = values
	}
	return info
}

func (a Access) accessReviews() map[string]rest.Storage {
	return map[string]rest.Storage{
		"selfsubjectaccessreviews": review[*authorizationv1.SelfSubjectAccessReview](func(ctx context.Context, asker user.Info, q *authorizationv1.SelfSubjectAccessReview) (err error) {
			q.Status, err = a.decide(ctx, asker, q.Spec.ResourceAttributes, q.Spec.NonResourceAttributes)
			return err
		}),
		"subjectaccessreviews": review[*authorizationv1.SubjectAccessReview](func(ctx context.Context, _ user.Info, q *authorizationv1.SubjectAccessReview) (err error) {
			q.Status, err = a.decideFor(ctx, q.Spec)
			return err
		}),
		"localsubjectaccessreviews": review[*authorizationv1.LocalSubjectAccessReview](func(ctx context.Context, _ user.Info, q *authorizationv1.LocalSubjectAccessReview) (err error) {
			if about := q.Spec.ResourceAttributes; about == nil || about.Namespace != request.NamespaceValue(ctx) {
				return apierrors.NewBadRequest("spec.resourceAttributes.namespace must be the namespace of the review")
			}
			q.Status, err = a.decideFor(ctx, q.Spec)
			return err
		}),
		"selfsubjectrulesreviews": review[*authorizationv1.SelfSubjectRulesReview](func(_ context.Context, asker user.Info, q *authorizationv1.SelfSubjectRulesReview) error {
			rules, complete := a.Roles.Rules(asker, q.Spec.Namespace)
			q.Status = authorizationv1.SubjectRulesReviewStatus{Incomplete: !complete, ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{}}
			for _, rule := range rules {
				if len(rule.NonResourceURLs) > 0 {
					q.Status.NonResourceRules = append(q.Status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
				} else {
					q.Status.ResourceRules = append(q.Status.ResourceRules, authorizationv1.ResourceRule{
						Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
					})
				}
			}
			return nil
		}),
	}
}

func (a Access) decideFor(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec) (authorizationv1.SubjectAccessReviewStatus, error) {
	if spec.User == "" && len(spec.Groups) == 0 {
		return authorizationv1.SubjectAccessReviewStatus{}, apierrors.NewBadRequest("say whom the review is about, in spec.user or spec.groups")
	}
	return a.decide(ctx, &user.DefaultInfo{Name: spec.User, Groups: spec.Groups}, spec.ResourceAttributes, spec.NonResourceAttributes)
}

func (a Access) decide(ctx context.Context, who user.Info, resource *authorizationv1.ResourceAttributes, url *authorizationv1.NonResourceAttributes) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	var act authorizer.AttributesRecord
	switch {
	case (resource == nil) == (url == nil):
		return status, apierrors.NewBadRequest("give either spec.resourceAttributes or spec.nonResourceAttributes")
	case url != nil:
		act = authorizer.AttributesRecord{User: who, Verb: url.Verb, Path: url.Path}
	default:
		act = authorizer.AttributesRecord{
			User: who, Verb: resource.Verb, ResourceRequest: true, Namespace: resource.Namespace,
			APIGroup: resource.Group, Resource: resource.Resource, Subresource: resource.Subresource, Name: resource.Name,
		}
	}
	decision, reason, err := a.Roles.Authorize(ctx, act)
	return authorizationv1.SubjectAccessReviewStatus{Allowed: decision == authorizer.DecisionAllow, Reason: reason}, err
}
