package triggers

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/trigger/kinds"
)

func TestOnlyClusterLocalNamesAreForTheGateway(t *testing.T) {
	c := Controllers{Options: Options{Settings: func() *settings.Settings { return settings.Default("localhost") }}}
	for host, want := range map[string]bool{"a.b.svc": true, "A.b.svc.cluster.local.": true, "a.b.svc.example.com": false, "b.svc": false, "example.com": false} {
		if got := c.serves(host); got != want {
			t.Errorf("%s: got %v", host, got)
		}
	}
}

func TestAListOfCallersMayNameEveryKindOfTrigger(t *testing.T) {
	for _, kind := range kinds.All {
		if name := strings.ToLower(reflect.TypeOf(kind.Object).Elem().Name()); !slices.Contains(settings.TriggerKinds, name) {
			t.Errorf("settings.TriggerKinds lacks %s", name)
		}
	}
}
