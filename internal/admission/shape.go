package admission

import (
	"fmt"
	"math"
	"reflect"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"rouse.dev/rouse/internal/quantity"
)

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
