package admission

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
)

// newObject returns an empty object of a kind, or nil for a kind that this package does not know.
func newObject(kind string) runtime.Object {
	switch kind {
	case kindService:
		return &servingv1.Service{}
	case kindConfiguration:
		return &servingv1.Configuration{}
	case kindRoute:
		return &servingv1.Route{}
	case kindRevision:
		return &servingv1.Revision{}
	case kindDomainMapping:
		return &v1beta1.DomainMapping{}
	}
	return nil
}

// decode returns the metadata and spec of u in typed form. If the spec does not fit, the
// object has the metadata alone, and the error is a refusal that gives the paths at fault.
func decode(u *unstructured.Unstructured, kind string) (runtime.Object, error) {
	obj := newObject(kind)
	o := partsOf(obj)
	*o.meta = metav1.ObjectMeta{
		Name: u.GetName(), GenerateName: u.GetGenerateName(), Namespace: u.GetNamespace(),
		Labels: u.GetLabels(), Annotations: u.GetAnnotations(), OwnerReferences: u.GetOwnerReferences(),
	}
	c, path := &checker{}, field.NewPath("spec")
	c.shape(path, u.Object["spec"], reflect.TypeOf(o.spec))
	if len(c.problems) == 0 {
		if err := transcode(u.Object["spec"], o.spec); err != nil {
			c.add("cannot be read", path, err.Error())
		}
	}
	return obj, c.err()
}

// encode returns a typed spec in unstructured form.
func encode(spec any) (content map[string]any, err error) {
	err = transcode(spec, &content)
	dropNulls(content)
	return content, err
}

func transcode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

// dropNulls removes the nulls that fields without omitempty leave, as the schema allows none.
func dropNulls(value any) {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			if item == nil {
				delete(v, key)
			}
			dropNulls(item)
		}
	case []any:
		for _, item := range v {
			dropNulls(item)
		}
	}
}
