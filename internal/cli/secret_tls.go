package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/kustomize/textfile"
)

func newSecretTLS() *cobra.Command {
	var certFile, keyFile string
	cmd := &cobra.Command{
		Use:   "tls NAME --cert FILE --key FILE",
		Short: "Store a certificate and its private key",
		Example: `  rouse secret tls shop-tls --cert fullchain.pem --key privkey.pem
  rouse domain add shop.example.com shop --tls-secret shop-tls`,
		Args: secretArgs(1),
	}
	cmd.Flags().StringVar(&certFile, "cert", "", "the PEM `file` with the certificate, followed by any intermediates")
	cmd.Flags().StringVar(&keyFile, "key", "", "the PEM `file` with the private key, not encrypted")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		cert, certErr := readPEM("--cert", certFile)
		key, keyErr := readPEM("--key", keyFile)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return err
		}
		pair, err := certs.Parse(cert, key)
		if err != nil {
			return fmt.Errorf("cannot use %s and %s: %w", certFile, keyFile, err)
		}
		_, err = c.storeSecret(ctx, args[0], corev1.SecretTypeTLS, func(s *corev1.Secret, _ bool) error {
			old, _ := pairOf(s)
			s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey] = cert, key
			return c.checkSuccessor(ctx, s.Name, old, pair)
		})
		if err == nil {
			c.describeCertificate(pair)
		}
		return err
	})
}

func readPEM(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, errors.New(flag + " is missing; give both --cert and --key")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; check the path", flag, err)
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, fmt.Errorf("%s is not PEM text; convert a DER or PKCS #12 file with openssl", path)
	}
	return data, nil
}
