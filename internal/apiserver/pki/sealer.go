package pki

import (
	"crypto/aes"
	"crypto/rand"
	"fmt"
	"path/filepath"

	"k8s.io/apiserver/pkg/storage/value"
	aesstorage "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"

	"rouse.dev/rouse/internal/datadir"
)

// SealerFile returns the path of the key that Secrets are stored under.
func SealerFile(dir string) string { return filepath.Join(dir, "secrets.key") }

// OpenSealer loads that key, and creates it the first time. The result encrypts with AES-256-GCM, in the
// format of Kubernetes's provider aesgcm, and also reads what was stored in the clear.
func OpenSealer(dir string) (value.Transformer, error) {
	key, err := datadir.ReadOrCreate(SealerFile(dir), func() ([]byte, error) {
		key := make([]byte, 32)
		_, err := rand.Read(key)
		return key, err
	})
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it from a backup, as no Secret can be read without it", SealerFile(dir), err)
	}
	gcm, err := aesstorage.NewGCMTransformer(block)
	return value.NewPrefixTransformers(nil,
		value.PrefixTransformer{Prefix: []byte("k8s:enc:aesgcm:v1:rouse:"), Transformer: gcm},
		value.PrefixTransformer{Transformer: identity.NewEncryptCheckTransformer()}), err
}
