package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func newDeadLettersShow() *cobra.Command {
	var format outputFormat
	var bare bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show why an event was not delivered, and its request",
		Example: `  rouse deadletters show 7
  rouse deadletters show 7 --body > event.json`,
		Args: needArgs(1, 1),
	}
	format.register(cmd)
	cmd.Flags().BoolVar(&bare, "body", false, "print only the body: to a file or a pipe, its exact bytes")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		ids, err := letterIDs(args)
		if err != nil {
			return err
		} else if bare && format != "" {
			return errors.New("--body and --output do not go together; keep one")
		}
		var letter eventingv1.DeadLetter
		err = getJSON(ctx, c.letterRoute("GET", "", ids[0]), &letter)
		switch {
		case err != nil:
		case format != "":
			err = format.print(c.stdout, letter)
		case !bare:
			err = printLetter(c.stdout, letter)
		case letter.BodyOmitted:
			err = fmt.Errorf("the body, of %d bytes, was too large to keep; read it again from its source", letter.Size)
		case isTerminal(c.stdout):
			_, err = fmt.Fprintln(c.stdout, printable(string(letter.Body)))
		default:
			_, err = c.stdout.Write(letter.Body)
		}
		return err
	})
}

// printLetter is safe for a terminal, though whoever sent the event chose its text.
func printLetter(w io.Writer, l eventingv1.DeadLetter) error {
	size := counted(l.Size, "byte")
	if l.BodyOmitted {
		size += ", too large to keep"
	}
	if err := printTable(w, [][]string{
		{"ID:", fmt.Sprint(l.ID)}, {"Trigger:", l.Trigger}, {"Target:", l.Target}, {"Event ID:", l.EventID}, {"Time:", l.Time.UTC().Format(time.RFC3339)},
		{"Attempts:", fmt.Sprint(l.Attempts)}, {"Error:", l.Error}, {"Body:", size},
	}); err != nil {
		return err
	}
	lines := []string{"", l.Method + " /" + strings.TrimPrefix(l.Path, "/")}
	for _, name := range slices.Sorted(maps.Keys(l.Headers)) {
		for _, value := range l.Headers[name] {
			lines = append(lines, strings.ReplaceAll(name+": "+value, "\n", `\n`))
		}
	}
	if len(l.Body) > 0 {
		lines = append(lines, "", strings.TrimSuffix(string(l.Body), "\n"))
	}
	_, err := fmt.Fprintln(w, printable(strings.Join(lines, "\n")))
	return err
}
