package certs

import (
	"crypto"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/certs/keys"
	"rouse.dev/rouse/internal/datadir"
)

// keepExpired is how long a file outlives its certificate. It leaves room for a wrong clock.
const keepExpired = 30 * 24 * time.Hour

// folder holds what belongs to one ACME directory, so that a move from a staging CA to a real one
// brings new certificates. A host's key and chain share a file, and so are replaced together.
type folder struct {
	path    string
	writing sync.Mutex
}

func openFolder(dir string, server *url.URL) (*folder, error) {
	if dir == "" {
		return nil, errors.New("none is named")
	}
	f := &folder{path: filepath.Join(dir, hashed(server.Hostname(), server.String()))}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	return f, f.prune()
}

// hashed returns a name that is short enough for a file, and differs for each identity.
func hashed(label, identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%.200s_%x", label, sum[:6])
}

func (f *folder) file(name string) string {
	if len(name) > 240 {
		name = hashed(name, name)
	}
	return filepath.Join(f.path, name+".pem")
}

// prune removes the files of hosts that are long gone.
func (f *folder) prune() error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".pem"); ok {
			if cert, err := f.read(name); err == nil && time.Since(cert.Leaf.NotAfter) > keepExpired {
				_ = os.Remove(f.file(name)) // tried again at the next start
			}
		}
	}
	return err
}

func (f *folder) read(name string) (*tls.Certificate, error) {
	data, err := os.ReadFile(f.file(name))
	if err != nil {
		return nil, err
	}
	return Parse(data, data)
}

// load returns a host's stored certificate, or nil if it has none that can be used.
func (f *folder) load(name string) *tls.Certificate {
	cert, err := f.read(name)
	if err == nil {
		err = cert.Leaf.VerifyHostname(name)
	}
	if err == nil {
		return cert
	}
	if !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("Stored certificate ignored", "file", f.file(name), "error", err)
	}
	return nil
}

func (f *folder) save(name string, cert *tls.Certificate) error {
	data, err := keys.Encode(cert.PrivateKey)
	if err != nil {
		return err
	}
	data = append(data, keys.EncodeCertificates(cert.Certificate...)...)
	f.writing.Lock()
	defer f.writing.Unlock()
	return datadir.WriteFile(f.file(name), data)
}

// accountKey returns the key of the ACME account, and creates it on first use.
func (f *folder) accountKey() (crypto.Signer, error) {
	path := filepath.Join(f.path, "account.key")
	data, err := datadir.ReadOrCreate(path, keys.NewPEM)
	if err != nil {
		return nil, fmt.Errorf("cannot use the ACME account's key: %w", err)
	}
	if block, _ := pem.Decode(data); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, fmt.Errorf("the ACME account's key %s is damaged; restore it, or delete it to get a new account", path)
}
