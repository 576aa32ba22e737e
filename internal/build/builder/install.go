package builder

import (
	"crypto/x509"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Program is the builder's name, at the root of the platform's image and in a build's folder.
const Program = "rouse-builder"

const imageRoots, copiedRoots = "/etc/ssl/certs/ca-certificates.crt", "roots.crt"

// Install copies the running program into work, where a container of another image can run it. The
// certificate authorities go with it, as some runtimes' images have none.
func Install(work string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := copyFile(imageRoots, filepath.Join(work, copiedRoots)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return copyFile(self, filepath.Join(work, Program))
}

// UseInstalledRoots has the process trust what Install copied, if its image trusts nobody. It may be called once.
func UseInstalledRoots(work string) {
	text, _ := os.ReadFile(filepath.Join(work, copiedRoots))
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(text) {
		x509.SetFallbackRoots(roots)
	}
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
