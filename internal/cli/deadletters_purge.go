package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func newDeadLettersPurge() *cobra.Command {
	var choice letterChoice
	cmd := &cobra.Command{
		Use:   "purge (ID... | --trigger KIND/NAME | --all)",
		Short: "Remove dead letters for good",
		Example: `  rouse deadletters purge 7 8
  rouse deadletters purge --all`,
	}
	choice.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		ids, err := choice.ids(args)
		if err != nil {
			return err
		} else if len(ids) == 0 {
			return c.purgeLetters(ctx, choice.filter)
		}
		c.announce("Purging "+counted(len(ids), "dead letter"), c.namespace)
		var missing []error
		for _, id := range ids {
			switch err := c.letterRoute("DELETE", "", id).Do(ctx).Error(); {
			case err == nil:
				fmt.Fprintln(c.stdout, id, "purged")
			case apierrors.IsNotFound(err):
				missing = append(missing, err)
			default:
				return err
			}
		}
		return errors.Join(missing...)
	})
}

// purgeLetters looks first, so that a mistyped trigger does not pass for a purge.
func (c *client) purgeLetters(ctx context.Context, filter letterFilter) error {
	found := false
	if err := c.eachLetter(ctx, filter, 0, func(eventingv1.DeadLetter) bool { found = true; return false }); err != nil {
		return err
	} else if !found {
		c.sayNoLetters(filter)
		return nil
	}
	c.announce("Purging all "+filter.letters(), c.namespace)
	err := c.letterRoute("DELETE", filter, 0).Do(ctx).Error()
	if err == nil {
		_, err = fmt.Fprintln(c.stdout, "all", filter.letters(), "purged")
	}
	return err
}
