// Package names derives the names of child objects by Knative's rule, which clients depend on.
package names

import (
	"crypto/md5"
	"encoding/hex"
	"strings"
)

const (
	longest = 63                   // of a DNS label
	room    = longest - 2*md5.Size // what a hash leaves for text
)

// Child joins a parent's name and a suffix. Where that is too long for a DNS label, a hash takes the
// place of what is cut.
func Child(parent, suffix string) string {
	switch {
	case len(parent)+len(suffix) <= longest:
		return parent + suffix
	case len(suffix) < room:
		return parent[:room-len(suffix)] + hash(parent) + suffix
	}
	name := parent[:min(len(parent), room)] + hash(parent+suffix)
	name += suffix[:min(len(suffix), longest-len(name))]
	return strings.TrimRight(name, "-.")
}

func hash(text string) string {
	sum := md5.Sum([]byte(text))
	return hex.EncodeToString(sum[:])
}
