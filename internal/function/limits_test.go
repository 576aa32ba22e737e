package function

import (
	"testing"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func TestACallMayHaveADay(t *testing.T) {
	for timeout, fits := range map[string]bool{"86400": true, "86400.001": false, "0.001": true, "0": false} {
		if _, err := Timeout(&functions.FunctionSpec{Timeout: timeout}); (err == nil) != fits {
			t.Errorf("%s: %v", timeout, err)
		}
	}
}
