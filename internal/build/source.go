package build

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// ErrTooLarge is for a source past functions.MaxSource.
var ErrTooLarge = fmt.Errorf("the source is larger than %d MiB: leave out what the build can install, or deploy an image", functions.MaxSource>>20)

// Archive is the form of a source.
type Archive string

// The forms.
const (
	SingleFile Archive = ""
	Zip        Archive = "zip"
	Tar        Archive = "tar"
)

// A Source is given inline or by URL, and is otherwise an upload that its checksum names.
type Source struct {
	Inline []byte
	URL    string
	// Checksum, if not empty, is sha256:HEX.
	Checksum string
	Archive  Archive
}

// A ChecksumError says that a source is not what it was said to be.
type ChecksumError struct{ Got, Want string }

func (e ChecksumError) Error() string {
	return fmt.Sprintf("the source's checksum is %s, not %s: correct the source or its checksum", e.Got, e.Want)
}

// Checksum returns the checksum of some bytes.
func Checksum(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// IsChecksum reports whether a text has the form of one.
func IsChecksum(text string) bool { return validDigest.MatchString(text) }

// NoUpload is the error for an upload that the store does not have.
func NoUpload(checksum string) error {
	return PlaceError{fmt.Errorf("the upload %s is not on this server: deploy the source again with `rouse deploy` or `rouse function update --from-file`", checksum)}
}

// checksum is empty if it takes a download to learn it, or if it is wrong.
func (s *Source) checksum() string {
	if s.Inline == nil {
		return s.Checksum
	}
	if sum := Checksum(s.Inline); s.Checksum == "" || s.Checksum == sum {
		return sum
	}
	return ""
}

// HasSource reports whether a source has been stored, and keeps it for a while.
func (s *Store) HasSource(namespace, checksum string) bool {
	return validLabel.MatchString(namespace) && validDigest.MatchString(checksum) && s.use(s.path(namespace, sources, checksum))
}

// PutSource stores a source and returns its checksum, which must be want unless that is empty.
func (s *Store) PutSource(namespace, want string, content io.Reader) (checksum string, err error) {
	if !validLabel.MatchString(namespace) {
		return "", fmt.Errorf("%q cannot be a namespace", namespace)
	}
	if err := s.Disk.Room(); err != nil {
		return "", PlaceError{err}
	}
	defer func() { err = s.blameDisk(err) }()
	file, err := os.CreateTemp(filepath.Join(s.dir, scratch), "")
	if err != nil {
		return "", err
	}
	defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(s.Disk.Meter(content), functions.MaxSource+1))
	switch checksum = fmt.Sprintf("sha256:%x", hash.Sum(nil)); {
	case err != nil:
		return "", err
	case size > functions.MaxSource:
		return "", ErrTooLarge
	case want != "" && checksum != want:
		return "", ChecksumError{checksum, want}
	}
	if err := file.Sync(); err != nil {
		return "", err
	}
	return checksum, s.publish(file.Name(), s.path(namespace, sources, checksum))
}
