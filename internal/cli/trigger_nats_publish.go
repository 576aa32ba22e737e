package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
)

func newNATSPublish() *cobra.Command {
	var server, topic, message string
	cmd := &cobra.Command{
		Use:     "publish",
		Short:   "Publish a message to a NATS subject",
		Example: `  rouse trigger nats publish --url nats://localhost:4222 --topic orders --message '{"id": 1}'`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := publishToNATS(server, topic, message); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.ErrOrStderr(), "Published to %s.\n", topic)
			return err
		},
	}
	cmd.Flags().StringVar(&server, "url", "", "the NATS server's `URL`, which may have a user and password or a token")
	cmd.Flags().StringVar(&topic, "topic", "", "the `subject`")
	cmd.Flags().StringVar(&message, "message", "", "the message's `text`")
	for _, name := range []string{"url", "topic", "message"} {
		_ = cmd.MarkFlagRequired(name)
	}
	return cmd
}

// publishToNATS returns when the server has taken the message.
func publishToNATS(server, topic, message string) error {
	if slices.ContainsFunc(strings.Split(topic, "."), func(token string) bool {
		return token == "" || token == "*" || token == ">" || strings.ContainsAny(token, " \t\r\n")
	}) {
		return fmt.Errorf("--topic is %q, but must be a subject such as orders.new, with no wildcards or spaces", topic)
	}
	wrongURL := errors.New("--url must be a URL such as nats://localhost:4222")
	if strings.Trim(server, ", ") == "" { // for which the client has a default of its own
		return wrongURL
	}
	conn, err := nats.Connect(server, nats.NoReconnect(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if _, unparsed := errors.AsType[*url.Error](err); unparsed { // which would quote the password
		return wrongURL
	} else if err != nil {
		return fmt.Errorf("cannot connect to the NATS server of --url: %w", err)
	}
	defer conn.Close()
	// A refusal comes before the answer to the flush.
	if err := cmp.Or(conn.Publish(topic, []byte(message)), conn.Flush(), conn.LastError()); err != nil {
		return fmt.Errorf("publishing to %s: %w", topic, err)
	}
	return nil
}
