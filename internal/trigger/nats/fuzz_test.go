package nats

import (
	"strings"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
)

// NATS's own server agrees on which subjects are valid, and on which covers which.
func FuzzSubject(f *testing.F) {
	f.Add("orders.>", "orders.*.new")
	f.Add("*.a*", "b.a*")
	f.Fuzz(func(t *testing.T, pattern, subject string) {
		if checkSubject(pattern) != nil || checkSubject(subject) != nil {
			return
		}
		if !natsserver.IsValidSubject(subject) || covers([]string{pattern}, subject) != natsserver.SubjectMatchesFilter(subject, pattern) {
			t.Errorf("the server differs on %q under %q", subject, pattern)
		}
		if name := consumerName(subject); len(name) > 255 || strings.ContainsAny(name, ".*> /\\") {
			t.Errorf("the consumer is named %q", name)
		}
	})
}
