package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func newDeadLettersReplay() *cobra.Command {
	var choice letterChoice
	cmd := &cobra.Command{
		Use:   "replay (ID... | --trigger KIND/NAME | --all)",
		Short: "Send dead letters to their targets again",
		Long: `Send dead letters to their targets again, oldest first, with one call for each.
A letter that is delivered is removed. One that fails stays, and the command fails.`,
		Example: `  rouse deadletters replay 7 8
  rouse deadletters replay --trigger kafkatrigger/orders`,
	}
	choice.register(cmd)
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		ids, err := choice.ids(args)
		if err == nil && len(args) == 0 {
			// The list is complete before the first call, since a replay may lead to new letters.
			err = c.eachLetter(ctx, choice.filter, 0, func(letter eventingv1.DeadLetter) bool {
				ids = append(ids, letter.ID)
				return true
			})
		}
		if err != nil {
			return err
		} else if len(ids) == 0 {
			c.sayNoLetters(choice.filter)
			return nil
		}
		c.announce("Replaying "+counted(len(ids), "dead letter"), c.namespace)
		failed := 0
		for _, id := range ids {
			err := c.letterRoute("POST", "", id).SubResource("proxy").MaxRetries(0).Do(ctx).Error()
			switch status, _ := errors.AsType[*apierrors.StatusError](err); {
			case err == nil:
				fmt.Fprintln(c.stdout, id, "delivered")
			case apierrors.IsNotFound(err) && len(args) == 0:
				fmt.Fprintln(c.stdout, id, "gone") // someone else has replayed or purged it
			case apierrors.IsNotFound(err), status != nil && status.ErrStatus.Code == http.StatusBadGateway:
				failed++
				fmt.Fprintln(c.stdout, id, "failed:", oneLine(err.Error()))
			default:
				return fmt.Errorf("the replay stopped at letter %d: %w", id, err)
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %s failed; a letter stays until it is delivered or purged", failed, counted(len(ids), "replay"))
		}
		return nil
	})
}
