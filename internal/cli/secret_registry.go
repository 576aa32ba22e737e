package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
)

func newSecretRegistry() *cobra.Command {
	var server, user string
	cmd := &cobra.Command{
		Use:   "registry NAME --server HOST --user USER",
		Short: "Store a registry's login, with the password from standard input",
		Long: `Store a registry's login, for "rouse deploy --pull-secret NAME". The password or
token comes from standard input. The secret's logins for other servers stay.`,
		Example: `  rouse secret registry ghcr --server ghcr.io --user acme < token.txt
  rouse deploy ghcr.io/acme/shop --pull-secret ghcr`,
		Args: secretArgs(1),
	}
	cmd.Flags().StringVar(&server, "server", "", "the registry's `host`, such as ghcr.io or docker.io")
	cmd.Flags().StringVar(&user, "user", "", "the user's `name` at the registry")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		address, err := url.Parse("//" + strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"))
		switch {
		case err != nil || address.Host == "" || address.User != nil:
			return errors.New("give --server the registry's host, such as ghcr.io or registry.example.com:5000")
		case user == "" || strings.Contains(user, ":"):
			return errors.New("give --user a name without a colon; the password comes from standard input")
		}
		password, err := c.readSecret(ctx, "the password")
		if err != nil {
			return err
		}
		login := map[string]any{"username": user, "password": string(password), "auth": append([]byte(user+":"), password...)}
		_, err = c.storeSecret(ctx, args[0], corev1.SecretTypeDockerConfigJson, func(s *corev1.Secret, isNew bool) (err error) {
			var config struct {
				Auths map[string]any `json:"auths"`
			}
			config.Auths = map[string]any{}
			if !isNew && (json.Unmarshal(s.Data[corev1.DockerConfigJsonKey], &config) != nil || config.Auths == nil) {
				return fmt.Errorf("secret %s is not a Docker configuration; first run %s", s.Name, c.suggest(c.namespace, "secret", "delete", s.Name))
			}
			config.Auths[server] = login
			s.Data[corev1.DockerConfigJsonKey], err = json.Marshal(config)
			return err
		})
		return err
	})
}
