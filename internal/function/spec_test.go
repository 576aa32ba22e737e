package function

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func TestAQuantityThatWouldTakeForEverIsRefused(t *testing.T) {
	for amount, want := range map[string]string{"1e-99": "<nil>", "1e-100": "too many digits", "1e-2000000000": "too many digits"} {
		for _, pod := range []string{
			`"containers": [{"resources": {"limits": {"cpu": %q}}, "env": [{"name": "COMMIT", "value": "1e2345"}]}]`,
			`"containers": [{"env": [{"valueFrom": {"resourceFieldRef": {"divisor": %q}}}]}]`,
			`"volumes": [{"emptyDir": {"sizeLimit": %q}}]`,
		} {
			raw := &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"spec": {"template": {"spec": {`+pod+`}}}}`, amount)}
			if _, err := Deployment(&functions.FunctionSpec{Deployment: raw}); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %v, want %s", raw.Raw, err, want)
			}
		}
		_, err := Autoscaler(fmt.Appendf(nil, `{"spec": {"metrics": [{"pods": {"targetAverageValue": %q}}]}}`, amount))
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("an autoscaler with %s: got %v, want %s", amount, err, want)
		}
	}
}
