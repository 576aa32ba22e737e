package apiserver

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/filters"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"rouse.dev/rouse/internal/apiserver/rbac"
)

// recheckInterval is how long a watch or a followed log outlasts the right to it.
const recheckInterval = 3 * time.Second

type shownKey struct{}

// keepShown saves a request's token for whileEntitled, since authentication removes it.
func keepShown(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), shownKey{}, r.Header["Authorization"])))
	})
}

// whileEntitled returns a long request's context, which ends soon after its credentials or its role do.
// The caller must call done.
func whileEntitled(r *http.Request, cfg *genericapiserver.Config) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	act, err := filters.GetAuthorizerAttributes(ctx)
	if err != nil || rbac.IsMaster(act.GetUser()) {
		return ctx, cancel
	}
	entitled := func() bool {
		again := r.WithContext(ctx)
		again.Header = http.Header{"Authorization": ctx.Value(shownKey{}).([]string)}
		shown, known, _ := cfg.Authentication.Authenticator.AuthenticateRequest(again)
		may := func(act authorizer.Attributes) bool {
			decision, _, _ := cfg.Authorization.Authorizer.Authorize(ctx, act)
			return decision == authorizer.DecisionAllow
		}
		return known && may(act) && (shown.User.GetName() == act.GetUser().GetName() || may(impersonation(shown.User, act.GetUser().GetName())))
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer cancel()
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(recheckInterval):
			}
			if !entitled() {
				return
			}
		}
	}()
	return ctx, func() {
		cancel()
		<-ended
	}
}

// impersonation is the act that lets the user by pass for the one called of.
func impersonation(by user.Info, of string) authorizer.Attributes {
	act := authorizer.AttributesRecord{User: by, Verb: "impersonate", ResourceRequest: true, Resource: "users", Name: of}
	if namespace, name, err := serviceaccount.SplitUsername(of); err == nil {
		act.Resource, act.Namespace, act.Name = "serviceaccounts", namespace, name
	}
	return act
}
