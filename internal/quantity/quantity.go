// Package quantity guards the reading of Kubernetes's quantities, such as 500m or 128Mi. The
// library works out any power of ten that it is given, however long that takes.
package quantity

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

var extreme = regexp.MustCompile(`[eE][+-]?\d{3}|\d{40}`)

// Parse refuses a quantity with an exponent of three digits, or with forty digits in a row.
func Parse(text string) (resource.Quantity, error) {
	if extreme.MatchString(text) {
		return resource.Quantity{}, fmt.Errorf("%.50q has too many digits for a quantity", text)
	}
	return resource.ParseQuantity(text)
}

// Guarded is a quantity that is read from JSON as Parse does.
type Guarded struct{ resource.Quantity }

// UnmarshalJSON takes a string or a number.
func (g *Guarded) UnmarshalJSON(data []byte) (err error) {
	g.Quantity, err = Parse(strings.Trim(string(data), `" `))
	return err
}

// CheckPod looks at the quantities in decoded JSON that holds a PodSpec, before it is given that type.
func CheckPod(value any) error { return check(value, false) }

func check(value any, isQuantity bool) (err error) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			err = cmp.Or(err, check(item, false))
		}
	case map[string]any:
		for key, item := range v {
			err = cmp.Or(err, check(item, isQuantity || slices.Contains([]string{"limits", "requests", "overhead", "divisor", "sizeLimit"}, key)))
		}
	case string:
		if isQuantity && extreme.MatchString(v) {
			_, err = Parse(v)
		}
	}
	return err
}
