package apiserver

import (
	"context"
	"errors"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/group"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/request/union"
	"k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"

	"rouse.dev/rouse/internal/apiserver/corekinds"
	"rouse.dev/rouse/internal/apiserver/rbac"
	"rouse.dev/rouse/internal/token"
)

// guard has cfg, which serves TLS already, let in the holders of a certificate or a token as far as
// their roles go. Nobody is anonymous.
func guard(cfg *genericapiserver.RecommendedConfig, client kubernetes.Interface, tokens *token.Issuer) corekinds.Access {
	access := corekinds.Access{Tokens: tokens, Accounts: accounts{tokens, client}, Roles: rbac.New(cfg.SharedInformerFactory.Rbac().V1())}
	audiences := authenticator.Audiences{token.APIAudience}
	certificates := x509.NewDynamic(cfg.SecureServing.ClientCA.VerifyOptions, x509.CommonNameUserConversion)
	known := group.NewAuthenticatedGroupAdder(union.New(authenticator.WrapAudienceAgnosticRequest(audiences, certificates), bearertoken.New(access.Accounts)))
	cfg.Authentication.APIAudiences = audiences
	cfg.Authentication.Authenticator = authenticator.RequestFunc(func(r *http.Request) (*authenticator.Response, bool, error) {
		who, ok, _ := known.AuthenticateRequest(r) // the library would log the error, and so let anyone fill the log
		return who, ok, nil
	})
	cfg.Authorization.Authorizer = authorizer.AuthorizerFunc(access.Roles.Authorize)
	return access
}

// accounts asks the database and no cache, so that a token ends with the deletion of its account.
type accounts struct {
	tokens *token.Issuer
	client kubernetes.Interface
}

func (a accounts) AuthenticateToken(ctx context.Context, text string) (*authenticator.Response, bool, error) {
	audiences, _ := authenticator.AudiencesFrom(ctx)
	claims, err := a.tokens.Verify(text, audiences)
	if err != nil {
		return nil, false, err
	}
	holder := claims.Holder
	account, err := a.client.CoreV1().ServiceAccounts(holder.Namespace).Get(ctx, holder.Account.Name, metav1.GetOptions{})
	if err != nil {
		return nil, false, err
	}
	// An instance may be older than its account, and its token then names that with no UID.
	if account.DeletionTimestamp != nil || holder.Account.UID != "" && holder.Account.UID != string(account.UID) {
		return nil, false, errors.New("the token's service account has been deleted")
	}
	who := serviceaccount.ServiceAccountInfo{
		Namespace: account.Namespace, Name: account.Name, UID: string(account.UID),
		PodName: holder.Pod.Name, PodUID: holder.Pod.UID, CredentialID: "JTI=" + claims.ID,
	}
	return &authenticator.Response{User: who.UserInfo(), Audiences: audiences.Intersect(authenticator.Audiences(claims.Audience))}, true, nil
}
