// Package corekinds serves the kinds that are built into Kubernetes, as far as Rouse's users and their
// clients need them. Each kind is a row of rules; storage, watches and patches are the library's.
package corekinds

import (
	"errors"
	"fmt"
	"maps"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
	genericapiserver "k8s.io/apiserver/pkg/server"

	"rouse.dev/rouse/internal/pods"
)

// kinds is everything stored. A new row also needs its schema: see the package openapi.
var kinds = []served{
	configMaps, events, namespaces, secrets, services, serviceAccounts,
	roles, roleBindings, clusterRoles, clusterRoleBindings,
}

// Groups are those that are served beside the core group.
var Groups = []schema.GroupVersion{rbacv1.SchemeGroupVersion, authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion}

// served is a kind of any Go type.
type served interface {
	version() schema.GroupVersion
	register(*runtime.Scheme) error
	// storage returns the kind's endpoints by path, such as "services" and "services/status".
	storage(*runtime.Scheme, generic.RESTOptionsGetter) (map[string]rest.Storage, error)
}

type object interface {
	runtime.Object
	metav1.Object
}

// kind holds the rules of one resource. The fields from defaults on are optional.
type kind[T object] struct {
	group         string
	plural        string
	empty         T
	emptyList     runtime.Object
	shortNames    []string
	categories    []string
	clusterScoped bool
	validName     validation.ValidateNameFunc
	columns       []column[T]

	// defaults runs whenever an object is decoded, and so before admission.
	defaults func(T)
	// created sets what the server decides for a new object.
	created        func(T)
	validate       func(T) field.ErrorList
	validateUpdate func(obj, old T) field.ErrorList
	// warnings are for a new object.
	warnings func(T) []string
	// selectable gives the fields that a selector may name, beyond name and namespace.
	selectable func(T) fields.Set
	parts      []part[T]
	// ttl is the number of seconds for which an object outlives its last write.
	ttl uint64
	// customise may adjust the store, and returns what to serve in its place.
	customise func(*resource) rest.Storage
}

// part is a subresource: some fields that are written through it, and in no other way.
type part[T object] struct {
	name string
	path []any
	copy func(to, from T)
}

// internalVersion is what the library works on. Here that is the v1 type once more.
func internalVersion(group string) schema.GroupVersion {
	return schema.GroupVersion{Group: group, Version: runtime.APIVersionInternal}
}

func addTypes(s *runtime.Scheme, version schema.GroupVersion, types ...runtime.Object) {
	s.AddKnownTypes(version, types...)
	s.AddKnownTypes(internalVersion(version.Group), types...)
}

var scheme = newScheme()

// Codecs encodes and decodes the core kinds.
var Codecs = serializer.NewCodecFactory(scheme)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	for _, version := range append(Groups, corev1.SchemeGroupVersion) {
		metav1.AddToGroupVersion(s, version)
		utilruntime.Must(s.SetVersionPriority(version))
	}
	for _, k := range kinds {
		utilruntime.Must(k.register(s))
	}
	utilruntime.Must(podKind.register(s))
	registerReviews(s)
	return s
}

func (k kind[T]) version() schema.GroupVersion {
	return schema.GroupVersion{Group: k.group, Version: "v1"}
}

func (k kind[T]) register(s *runtime.Scheme) error {
	addTypes(s, k.version(), k.empty, k.emptyList)
	if k.defaults != nil {
		s.AddTypeDefaultingFunc(k.empty, func(obj any) { k.defaults(obj.(T)) })
	}
	known := k.fields(k.empty)
	return s.AddFieldLabelConversionFunc(k.version().WithKind(k.name()), func(label, value string) (string, string, error) {
		if !known.Has(label) {
			return "", "", fmt.Errorf("%s cannot be selected by the field %q", k.plural, label)
		}
		return label, value, nil
	})
}

// StorageCodec returns the codec in which the core kinds are stored: v1, as protobuf.
func StorageCodec() runtime.Codec {
	stored := schema.GroupVersions{corev1.SchemeGroupVersion, rbacv1.SchemeGroupVersion}
	return Codecs.CodecForVersions(protobuf.NewSerializer(scheme, scheme), Codecs.UniversalDeserializer(), stored, runtime.InternalGroupVersioner)
}

// Install makes server serve the kinds.
func Install(server *genericapiserver.GenericAPIServer, options generic.RESTOptionsGetter, view *pods.View, access Access) error {
	core := map[string]rest.Storage{
		"pods":     podView{table[*corev1.Pod](podKind.columns), view},
		"pods/log": podLog{view},
	}
	endpoints := map[string]map[string]rest.Storage{
		corev1.GroupName: core, rbacv1.GroupName: {},
		authenticationv1.GroupName: access.identityReviews(), authorizationv1.GroupName: access.accessReviews(),
	}
	for _, k := range kinds {
		paths, err := k.storage(scheme, options)
		if err != nil {
			return err
		}
		maps.Copy(endpoints[k.version().Group], paths)
	}
	core["serviceaccounts/token"] = tokenRequests{core["serviceaccounts"].(rest.Getter), access.Tokens}

	info := func(group string) *genericapiserver.APIGroupInfo {
		info := genericapiserver.NewDefaultAPIGroupInfo(group, scheme, metav1.ParameterCodec, Codecs)
		info.VersionedResourcesStorageMap["v1"] = endpoints[group]
		return &info
	}
	var named []*genericapiserver.APIGroupInfo
	for _, version := range Groups {
		named = append(named, info(version.Group))
	}
	return errors.Join(server.InstallLegacyAPIGroup(genericapiserver.DefaultLegacyAPIPrefix, info(corev1.GroupName)), server.InstallAPIGroups(named...))
}
