package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/install"
)

const keyRule = "a key has only letters, digits, dashes, underscores and dots"

func isKey(text string) bool { return len(validation.IsConfigMapKey(text)) == 0 }

func newSecretSet() *cobra.Command {
	var files, envFiles []string
	cmd := &cobra.Command{
		Use:   "set NAME [KEY=VALUE | KEY | KEY-]...",
		Short: "Set or remove keys of a secret, creating it if need be",
		Long: `Set or remove keys of a secret, creating it if need be. Other keys stay.

KEY alone reads the value from standard input, which keeps it out of the shell's
history. KEY- removes the key. Arguments win over files, and later env files over
earlier ones.`,
		Example: `  rouse secret set database USER=shop PASSWORD
  rouse secret set database OLD_PASSWORD- --from-file ca.pem=certs/db.pem
  rouse secret set shop --from-env-file .env`,
		Args: secretArgs(math.MaxInt),
	}
	cmd.Flags().StringArrayVar(&files, "from-file", nil, "set a key to a file's content, as `[KEY=]PATH`; the default key is the file's name; repeatable")
	cmd.Flags().StringArrayVar(&envFiles, "from-env-file", nil, "set a key for each KEY=VALUE line of a `file`; repeatable")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		name, change := args[0], secretChange{set: map[string][]byte{}}
		if len(args)+len(files)+len(envFiles) == 1 {
			return errors.New("there is nothing to set; give KEY=VALUE, KEY, KEY-, --from-file or --from-env-file")
		}
		if err := change.addFiles(envFiles, files); err != nil {
			return err
		}
		asked, err := change.addArguments(args[1:])
		if err == nil && asked != "" {
			change.set[asked], err = c.readSecret(ctx, "the value")
		}
		if err != nil {
			return err
		}
		var pair *tls.Certificate
		outcome, err := c.storeSecret(ctx, name, corev1.SecretTypeOpaque, func(s *corev1.Secret, isNew bool) error {
			if isNew && len(change.set) == 0 {
				return fmt.Errorf("there is no secret %q in namespace %s; %s shows those that exist", name, c.namespace, c.suggest(c.namespace, "secret", "list"))
			}
			old, _ := pairOf(s)
			maps.Copy(s.Data, change.set)
			for _, key := range change.remove {
				if _, ok := s.Data[key]; !ok {
					c.say("%s: there is no key %s to remove", name, key)
				}
				delete(s.Data, key)
			}
			if !slices.ContainsFunc(change.keys(), isPairKey) {
				return nil
			}
			pair, _ = pairOf(s)
			return c.checkChangedPair(ctx, old, s)
		})
		if err != nil {
			return err
		}
		if pair != nil {
			c.describeCertificate(pair)
		}
		if outcome == outcomeConfigured {
			if pair != nil {
				c.say("Domains get it at once.")
			}
			if c.namespace == install.Namespace && args[0] == "rouse-s3" {
				c.say("The store keeps its login until `kubectl -n %s rollout restart deployment rouse-store`.", c.namespace)
				return nil
			}
			c.say("Running instances keep their environment until %s.", c.suggest(c.namespace, "restart", "SERVICE"))
		}
		return nil
	})
}

// secretChange is what one `secret set` does. Its errors quote nothing that could be a value.
type secretChange struct {
	set    map[string][]byte
	remove []string
}

func (s *secretChange) keys() []string {
	return slices.AppendSeq(slices.Clone(s.remove), maps.Keys(s.set))
}

func (s *secretChange) addFiles(envFiles, files []string) error {
	for _, path := range envFiles {
		values, err := readEnvFile(os.ReadFile, "--from-env-file", path)
		if err != nil {
			return err
		}
		maps.Copy(s.set, values)
	}
	var keys []string
	for _, file := range files {
		key, path, named := strings.Cut(file, "=")
		if !named {
			key, path = filepath.Base(file), file
		}
		data, err := os.ReadFile(path)
		switch {
		case err != nil:
			return fmt.Errorf("--from-file: %w; give the path of a file", err)
		case !isKey(key):
			return fmt.Errorf("%q cannot be a key, as %s; write --from-file KEY=PATH", key, keyRule)
		case slices.Contains(keys, key):
			return fmt.Errorf("two files have the key %s; write --from-file KEY=PATH", key)
		}
		s.set[key], keys = data, append(keys, key)
	}
	return nil
}

// addArguments returns the key, if any, whose value is on standard input.
func (s *secretChange) addArguments(args []string) (asked string, err error) {
	for i, arg := range args {
		key, value, assigns, removes := cutSetting(arg)
		switch {
		case !isKey(key):
			return "", fmt.Errorf("argument %d after the name does not begin with a key; write KEY=VALUE, where %s", i+1, keyRule)
		case assigns:
			s.set[key] = []byte(value)
		case removes:
			s.remove = append(s.remove, key)
		case asked != "":
			return "", errors.New("two arguments have no =, and standard input holds one value; write KEY=VALUE, or run the command for each key")
		default:
			asked = key
		}
	}
	return asked, nil
}
