package nats

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
)

// maxSubject keeps a subscription, which has it twice, within a server's longest line.
const maxSubject = 1024

func checkSubject(subject string) error {
	tokens := strings.Split(subject, ".")
	if len(subject) > maxSubject || slices.Contains(tokens, "") || slices.Contains(tokens[:len(tokens)-1], ">") ||
		strings.ContainsFunc(subject, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		return fmt.Errorf("spec.topic is %.80q, but must be a subject such as orders.new, orders.* or orders.>, with no spaces and %d bytes at most", subject, maxSubject)
	}
	if ownSubject.MatchString(subject) {
		return fmt.Errorf("spec.topic is %.80q, which Rouse needs for its own storage: choose another", subject)
	}
	return nil
}

// covers reports whether one of some patterns matches all that a subject does.
func covers(patterns []string, subject string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		wide, narrow := strings.Split(pattern, "."), strings.Split(subject, ".")
		for i, token := range wide[:min(len(wide), len(narrow))] {
			if token == ">" {
				return true
			}
			if narrow[i] == ">" || token != "*" && token != narrow[i] {
				return false
			}
		}
		return len(wide) == len(narrow)
	})
}

// ownSubject matches those of package backlog, which may use the same server: its streams', and those of its
// requests and their answers. To read them would show other namespaces' events, and each message that is
// stored would cause another.
var ownSubject = regexp.MustCompile(`^(rouse\.(queue|broker|dead|results|checkpoints)|_INBOX|\$JS\.(API|ACK))\.`)

// hidden reports whether a subject is one that a topic reaches only by accident.
func hidden(topic, subject string) bool {
	return ownSubject.MatchString(subject) || strings.HasPrefix(subject, "$") && beginsWild(topic)
}

// overheard reports whether a message is JetStream's copy for some reader. One comes to that reader's
// inbox, which a wildcard matches, but shows the subject under which it was stored.
func overheard(topic string, message *nats.Msg) bool {
	return beginsWild(topic) && strings.HasPrefix(message.Reply, "$JS.ACK.")
}

func beginsWild(topic string) bool { return topic[0] == '*' || topic[0] == '>' }

var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// consumerName makes a legal name of a group's. The digest keeps apart those that then look the same.
func consumerName(group string) string {
	legal, digest := illegalInName.ReplaceAllString(group, "-"), sha256.Sum256([]byte(group))
	return fmt.Sprintf("%.100s_%x", legal, digest[:8])
}
