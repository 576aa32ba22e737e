package replica

import (
	"encoding/json"
	"io"
	"testing"

	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/observer"
)

// Whatever a gateway has been told, a whole update that names nothing leaves it nothing.
func FuzzUpdate(f *testing.F) {
	f.Add(`{"Revisions":[{"Key":{"Name":"a"},"Roster":{"Instances":[{"Name":"i","Address":"a:1","Ready":true}]}},{"Key":{}}],` +
		`"Owners":{"o":{"Hosts":[{"Name":"A.test"}],"Secure":["a.test"]},"p":null},"Callers":{"::1":{"Proxy":true}},"Cluster":{"Proxies":["::/0"]}}`)
	f.Fuzz(func(t *testing.T, message string) {
		var update link.Update
		if json.Unmarshal([]byte(message), &update) != nil {
			return
		}
		watcher := observer.New(io.Discard)
		watcher.Close() // so that no update has it dial
		s, err := newState(watcher)
		if err != nil {
			t.Fatal(err)
		}
		defer s.certs.Close()
		defer s.pools.Close(t.Context())
		s.apply(&update)
		s.apply(&update)
		s.apply(&link.Update{Whole: true})
		if len(s.pools.Keys())+len(s.owners)+len(s.callers) > 0 || s.table.Owner("a.test") != "" {
			t.Errorf("left are %v, %v and %v", s.pools.Keys(), s.owners, s.callers)
		}
	})
}
