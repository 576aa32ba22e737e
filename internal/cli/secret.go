package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

func newSecret() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "secret",
		Short: "Store passwords, registry logins and certificates",
		Example: `  rouse secret set database PASSWORD
  rouse deploy ghcr.io/acme/shop --env-from-secret database`,
	}, newSecretSet(), newSecretRegistry(), newSecretTLS(), newSecretList(), deleteByName(&cobra.Command{
		Use:     "delete NAME...",
		Short:   "Delete secrets",
		Example: "  rouse secret delete database",
	}, secretKind, "secrets", strings.TrimSpace))
}

// secretSummary is all that is ever shown of a Secret. Its annotations can hold the values too.
type secretSummary struct {
	Name    string            `json:"name"`
	Type    corev1.SecretType `json:"type"`
	Keys    []string          `json:"keys"`
	Created metav1.Time       `json:"created"`
}

func newSecretList() *cobra.Command {
	var format outputFormat
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the names, types and keys of secrets, but no values",
		Example: "  rouse secret list",
		Args:    needArgs(0, 0),
	}
	format.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		list, err := c.secrets().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		summaries := []secretSummary{}
		rows := [][]string{{"NAME", "TYPE", "AGE", "KEYS"}}
		for _, s := range list.Items {
			keys := slices.AppendSeq([]string{}, maps.Keys(s.Data))
			slices.Sort(keys)
			summaries = append(summaries, secretSummary{s.Name, s.Type, keys, s.CreationTimestamp})
			rows = append(rows, []string{s.Name, string(s.Type), age(s.CreationTimestamp.Time), strings.Join(keys, ",")})
		}
		switch {
		case format != "":
			return format.print(c.stdout, summaries)
		case len(summaries) == 0:
			c.say("There are no secrets in namespace %s.", c.namespace)
			return nil
		}
		return printTable(c.stdout, rows)
	})
}

// secretArgs is needArgs for a command whose first argument names a Secret. It repeats no argument,
// since a misplaced one may be a password.
func secretArgs(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) > most:
			return fmt.Errorf("there are too many arguments; the form is `%s`", cmd.UseLine())
		case len(args) == 0 || len(validation.IsDNS1123Subdomain(args[0])) > 0:
			return fmt.Errorf("give the secret's name first, in lower-case letters, digits, dashes and dots; the form is `%s`", cmd.UseLine())
		}
		return nil
	}
}

// storeSecret creates or updates a Secret, whose Data is not nil for edit. The type Opaque fits any that exists.
func (c *client) storeSecret(ctx context.Context, name string, kind corev1.SecretType, edit func(s *corev1.Secret, isNew bool) error) (outcome string, err error) {
	c.announce("Storing secret "+name, c.namespace)
	outcome, err = upsert(ctx, c.secrets().Client, name, func(s *corev1.Secret, isNew bool) error {
		if isNew {
			s.Type = kind
		} else if s.Type != kind && kind != corev1.SecretTypeOpaque {
			return fmt.Errorf("secret %s has the type %s, which cannot change; choose another name, or first run %s",
				name, s.Type, c.suggest(c.namespace, "secret", "delete", name))
		}
		if s.Data == nil {
			s.Data = map[string][]byte{}
		}
		return edit(s, isNew)
	})
	if err == nil {
		_, err = fmt.Fprintln(c.stdout, "secret/"+name, outcome)
	}
	return outcome, err
}

// readSecret takes a value from standard input, less one final line break. A terminal does not show it.
func (c *client) readSecret(ctx context.Context, what string) ([]byte, error) {
	read := func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(c.stdin, corev1.MaxSecretSize+1))
	}
	if file, ok := c.stdin.(*os.File); ok {
		fd := int(file.Fd())
		if state, err := term.GetState(fd); err == nil {
			defer func() { _ = term.Restore(fd, state) }() // an interrupt would leave the echo off
			c.say("Type %s, which is not shown, and press Enter:", what)
			read = func() ([]byte, error) { return term.ReadPassword(fd) }
		}
	}
	value, err := interruptibly(ctx, read)
	if err != nil {
		return nil, err
	}
	if len(value) > corev1.MaxSecretSize {
		return nil, errors.New("standard input is over a secret's limit of 1 MiB; put so large a file in the image or on a volume")
	}
	if line, ok := bytes.CutSuffix(value, []byte("\n")); ok {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	if len(value) == 0 {
		return nil, errors.New("standard input is empty; pipe " + what + " in, or type it at a terminal")
	}
	return value, nil
}
