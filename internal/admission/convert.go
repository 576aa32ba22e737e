package admission

import (
	"fmt"
	"math"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/quantity"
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

// shape checks that value fits the type t. A JSON decoder would stop at the first misfit, and
// name neither list indexes nor, for a quantity, any path at all.
func (c *checker) shape(path *field.Path, value any, t reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil {
		return
	}
	if want := misfit(value, t); want != "" {
		c.invalid(path, describe(value), "must be "+want)
		return
	}
	switch v := value.(type) {
	case []any:
		for i, item := range v {
			c.shape(path.Index(i), item, t.Elem())
		}
	case map[string]any:
		var fields map[string]reflect.StructField
		if t.Kind() == reflect.Struct {
			fields = jsonFields(t)
		}
		for _, key := range sortedKeys(v) {
			if t.Kind() == reflect.Map {
				c.shape(path.Child(show(key)), v[key], t.Elem())
			} else if f, ok := fields[key]; ok {
				c.shape(path.Child(key), v[key], f.Type)
			} else {
				c.forbidden(path.Child(show(key)), "there is no such field; check its spelling and indentation")
			}
		}
	}
}

// misfit returns what value should be to fit t, or "" if it does fit, its contents aside.
func misfit(value any, t reflect.Type) (want string) {
	unless := func(fits bool, want string) string {
		if fits {
			return ""
		}
		return want
	}
	_, isString := value.(string)
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return unless(isQuantity(fmt.Sprint(value)), "a quantity such as 500m, 2 or 128Mi")
	case reflect.TypeFor[intstr.IntOrString]():
		return unless(isString || isInteger(value, 32), "a port's number or name")
	case reflect.TypeFor[metav1.Time]():
		return unless(transcode(value, &metav1.Time{}) == nil, "a time such as 2006-01-02T15:04:05Z")
	}
	switch t.Kind() {
	case reflect.String:
		return unless(isString, "a string; in YAML, put quotes around numbers and words such as true or no")
	case reflect.Bool:
		_, ok := value.(bool)
		return unless(ok, "true or false, without quotes")
	case reflect.Int32, reflect.Int64:
		return unless(isInteger(value, t.Bits()), fmt.Sprintf("a whole number of at most %d bits, without quotes", t.Bits()))
	case reflect.Slice:
		_, ok := value.([]any)
		return unless(ok, "a list")
	default:
		_, ok := value.(map[string]any)
		return unless(ok, "a mapping of keys to values")
	}
}

func isQuantity(text string) bool {
	_, err := quantity.Parse(text)
	return err == nil
}

func isInteger(value any, bits int) bool {
	switch n := value.(type) {
	case int64:
		return bits == 64 || n == int64(int32(n))
	case float64:
		return n == math.Trunc(n) && math.Abs(n) < math.Ldexp(1, bits-1)
	}
	return false
}

func describe(value any) any {
	switch value.(type) {
	case []any:
		return "a list"
	case map[string]any:
		return "a mapping"
	}
	return value
}
