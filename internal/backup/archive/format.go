// Package archive is the file that a backup is kept in: tar in zstd, which begins with a Header and ends
// with a checksum. It carries folders whole, with their owners, hard links, whiteouts and attributes.
//
// The first ownDepth parts of a name are the server's own layout, and are never links. What lies deeper
// was written by images, builds and programs, and no link there is followed.
package archive

import (
	"strings"
	"time"
)

// Format is the version that this package writes, and the newest that it reads.
const Format = 1

// The entries that are no part of the content.
const headerName, warningsName, checksumName = "rouse-backup.json", "rouse-backup.warnings", "rouse-backup.sha256"

const (
	ownDepth = 3
	// maxName leaves room for a data folder's path within the system's limit.
	maxName = 3072
	// maxNote bounds the header and the warnings, which are held in memory.
	maxNote = 1 << 20
	// window bounds the memory that reading takes.
	window = 4 << 20

	attributePrefix = "SCHILY.xattr."
)

// A Header describes a backup.
type Header struct {
	Format int `json:"format"`
	// DataFormat is that of the folder that it was taken from.
	DataFormat int       `json:"dataFormat"`
	Version    string    `json:"version"`
	Taken      time.Time `json:"taken"`
	// Root says that the server ran as root, and so that the files' owners matter.
	Root bool `json:"root"`
}

func isOwn(name string) bool { return strings.Count(name, "/") < ownDepth }

// carried reports whether an extended attribute belongs to a file's content, and not to the machine that it is on.
func carried(attribute string) bool {
	return !strings.Contains(attribute, "=") && (attribute == "security.capability" || attribute == "trusted.overlay.opaque" ||
		strings.HasPrefix(attribute, "system.posix_acl_") || strings.HasPrefix(attribute, "user."))
}
