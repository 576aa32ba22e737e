package cli

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
)

// ownRoutes is the root of the server's routes that are not those of a kind.
const ownRoutes = "/apis/rouse.dev/v1"

func getJSON(ctx context.Context, request *rest.Request, answer any) error {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, answer)
}

// fields is a JSON object, for what has no Go type here.
type fields = map[string]any

// ownRoute addresses a resource of one namespace below ownRoutes.
func (c *client) ownRoute(method, namespace, resource string) *rest.Request {
	return c.api.Verb(method).AbsPath(ownRoutes).Namespace(namespace).Resource(resource)
}

// typed returns the client of a resource whose objects are of type O, and whose lists of type L.
func typed[O, L any, PO interface {
	*O
	object
}, PL interface {
	*L
	runtime.Object
}](c *client, api rest.Interface, resource, namespace string) *gentype.ClientWithList[PO, PL] {
	return gentype.NewClientWithList(resource, api, c.params, namespace, func() PO { return new(O) }, func() PL { return new(L) })
}

func (c *client) services(namespace string) *gentype.ClientWithList[*servingv1.Service, *servingv1.ServiceList] {
	return typed[servingv1.Service, servingv1.ServiceList](c, c.api, "services", namespace)
}

func (c *client) revisionAPI(namespace string) *gentype.ClientWithList[*servingv1.Revision, *servingv1.RevisionList] {
	return typed[servingv1.Revision, servingv1.RevisionList](c, c.api, "revisions", namespace)
}

func (c *client) domains(namespace string) *gentype.ClientWithList[*servingv1beta1.DomainMapping, *servingv1beta1.DomainMappingList] {
	return typed[servingv1beta1.DomainMapping, servingv1beta1.DomainMappingList](c, c.betaAPI, "domainmappings", namespace)
}

func (c *client) functions(namespace string) *gentype.ClientWithList[*functions.Function, *functions.FunctionList] {
	return typed[functions.Function, functions.FunctionList](c, c.functionAPI, "functions", namespace)
}

func (c *client) secrets() *gentype.ClientWithList[*corev1.Secret, *corev1.SecretList] {
	return typed[corev1.Secret, corev1.SecretList](c, c.coreAPI, "secrets", c.namespace)
}

// scope returns the namespace that a list with --all-namespaces covers, and its name in a message.
func (c *client) scope(everywhere bool) (namespace, where string) {
	if everywhere {
		return metav1.NamespaceAll, "any namespace"
	}
	return c.namespace, "namespace " + c.namespace
}
