package nats

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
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
		return fmt.Errorf("spec.topic is %.80q, which Rouse keeps for its own storage: choose another", subject)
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

// ownSubject matches those of package backlog, which may use the same server. To read them would show
// other namespaces' events, and store each stored message again.
var ownSubject = regexp.MustCompile(`^rouse\.(queue|broker|dead|results|checkpoints)\.`)

// hidden reports whether a subject is one that a topic reaches only by accident.
func hidden(topic, subject string) bool {
	system := strings.HasPrefix(subject, "$") || strings.HasPrefix(subject, "_INBOX.")
	return ownSubject.MatchString(subject) || system && (topic[0] == '*' || topic[0] == '>')
}

var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// consumerName makes a legal name of a group's. The digest keeps apart those that then look the same.
func consumerName(group string) string {
	legal, digest := illegalInName.ReplaceAllString(group, "-"), sha256.Sum256([]byte(group))
	return fmt.Sprintf("%.100s_%x", legal, digest[:8])
}
