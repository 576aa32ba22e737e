// Package corekinds serves the kinds of the core API group that Rouse's users and their clients
// need. Each kind is a row of rules in its own file; storage, watches and patches are the library's.
package corekinds

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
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
var kinds = []served{configMaps, events, namespaces, secrets, services}

// served is a kind of any Go type.
type served interface {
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

// The library works on an internal version of each type. Here that is the v1 type once more.
var internalVersion = schema.GroupVersion{Version: runtime.APIVersionInternal}

var scheme = newScheme()

// Codecs encodes and decodes the core kinds.
var Codecs = serializer.NewCodecFactory(scheme)

func newScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	metav1.AddToGroupVersion(s, corev1.SchemeGroupVersion)
	for _, k := range kinds {
		utilruntime.Must(k.register(s))
	}
	utilruntime.Must(podKind.register(s))
	utilruntime.Must(s.SetVersionPriority(corev1.SchemeGroupVersion))
	return s
}

func (k kind[T]) register(s *runtime.Scheme) error {
	s.AddKnownTypes(corev1.SchemeGroupVersion, k.empty, k.emptyList)
	s.AddKnownTypes(internalVersion, k.empty, k.emptyList)
	if k.defaults != nil {
		s.AddTypeDefaultingFunc(k.empty, func(obj any) { k.defaults(obj.(T)) })
	}
	known := k.fields(k.empty)
	return s.AddFieldLabelConversionFunc(corev1.SchemeGroupVersion.WithKind(k.name()), func(label, value string) (string, string, error) {
		if !known.Has(label) {
			return "", "", fmt.Errorf("%s cannot be selected by the field %q", k.plural, label)
		}
		return label, value, nil
	})
}

// StorageCodec returns the codec in which the core kinds are stored: v1, as protobuf.
func StorageCodec() runtime.Codec {
	return Codecs.CodecForVersions(protobuf.NewSerializer(scheme, scheme), Codecs.UniversalDeserializer(), corev1.SchemeGroupVersion, internalVersion)
}

// Install makes server serve the core kinds under /api/v1.
func Install(server *genericapiserver.GenericAPIServer, options generic.RESTOptionsGetter, view *pods.View) error {
	endpoints := map[string]rest.Storage{
		"pods":     podView{table[*corev1.Pod](podKind.columns), view},
		"pods/log": podLog{view},
	}
	for _, k := range kinds {
		paths, err := k.storage(scheme, options)
		if err != nil {
			return err
		}
		maps.Copy(endpoints, paths)
	}
	group := genericapiserver.NewDefaultAPIGroupInfo(corev1.GroupName, scheme, metav1.ParameterCodec, Codecs)
	group.VersionedResourcesStorageMap["v1"] = endpoints
	return server.InstallLegacyAPIGroup(genericapiserver.DefaultLegacyAPIPrefix, &group)
}

// invalid turns the complaints of one of the library's checks into field errors.
func invalid(path *field.Path, value any, complaints []string) (errs field.ErrorList) {
	for _, c := range complaints {
		errs = append(errs, field.Invalid(path, value, c))
	}
	return errs
}
