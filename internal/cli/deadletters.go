package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func newDeadLetters() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "deadletters",
		Short: "See, replay and purge the events that could not be delivered",
		Example: `  rouse deadletters list
  rouse deadletters replay --trigger kafkatrigger/orders`,
	}, newDeadLettersList(), newDeadLettersShow(), newDeadLettersReplay(), newDeadLettersPurge())
}

// letterFilter is the value of --trigger: KIND/NAME as the server writes it, or empty for all.
type letterFilter string

func (f *letterFilter) register(cmd *cobra.Command) {
	cmd.Flags().Var(f, "trigger", "take the letters of one trigger; those of asynchronous calls belong to service/NAME")
}

func (f *letterFilter) String() string { return string(*f) }
func (f *letterFilter) Type() string   { return "KIND/NAME" }

// Set refuses an empty value too, with which a script's unset variable would purge every trigger's letters.
func (f *letterFilter) Set(value string) error {
	word, name, _ := strings.Cut(value, "/")
	if word == "" || name == "" {
		return errors.New("write KIND/NAME, as the list does")
	}
	if word = strings.ToLower(word); word == "function" {
		word = "service"
	} else if k := kindCalled(word); k != nil {
		word = k.singular()
	}
	*f = letterFilter(word + "/" + name)
	return nil
}

// letters says which are meant, for a message.
func (f letterFilter) letters() string { return "dead letters" + prefixed(" of ", string(f)) }

// letterRoute addresses the letters that a filter lets through, or with an ID one of them.
func (c *client) letterRoute(method string, f letterFilter, id uint64) *rest.Request {
	request := c.ownRoute(method, c.namespace, "deadletters")
	if id != 0 {
		return request.Name(strconv.FormatUint(id, 10))
	} else if f != "" {
		return request.Param("trigger", string(f))
	}
	return request
}

// eachLetter passes take the letters after an ID, oldest first, for as long as it returns true.
func (c *client) eachLetter(ctx context.Context, f letterFilter, after uint64, take func(eventingv1.DeadLetter) bool) error {
	for {
		var page eventingv1.DeadLetterPage
		if err := getJSON(ctx, c.letterRoute("GET", f, 0).Param("after", strconv.FormatUint(after, 10)), &page); apierrors.IsNotFound(err) {
			return fmt.Errorf("the server at %s keeps no dead letters; upgrade it, or choose another with --kubeconfig or --context", c.config.Host)
		} else if err != nil {
			return err
		}
		for _, letter := range page.Items {
			if after = letter.ID; !take(letter) {
				return nil
			}
		}
		if !page.More || len(page.Items) == 0 {
			return nil
		}
	}
}

// letterIDs returns each once, oldest first.
func letterIDs(args []string) (ids []uint64, err error) {
	for _, arg := range args {
		id, err := strconv.ParseUint(arg, 10, 63)
		if err != nil || id == 0 {
			return nil, fmt.Errorf("%q is no ID; give a number from the first column of `rouse deadletters list`", arg)
		}
		ids = append(ids, id)
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

// letterChoice is how replay and purge are told which letters to take.
type letterChoice struct {
	filter letterFilter
	all    bool
}

func (f *letterChoice) register(cmd *cobra.Command) {
	f.filter.register(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "take every letter of the namespace")
}

// ids returns none if the flags choose.
func (f letterChoice) ids(args []string) ([]uint64, error) {
	if byFlags := f.all || f.filter != ""; byFlags == (len(args) > 0) {
		return nil, errors.New("say which letters in one way: their IDs, --trigger KIND/NAME, or --all")
	}
	return letterIDs(args)
}

func newDeadLettersList() *cobra.Command {
	var filter letterFilter
	var format outputFormat
	var after, limit uint64
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the dead letters of a namespace, oldest first",
		Example: "  rouse deadletters list --trigger cronjobtrigger/nightly --limit 20",
		Args:    needArgs(0, 0),
	}
	filter.register(cmd)
	format.register(cmd)
	cmd.Flags().Uint64Var(&after, "after", 0, "begin after the letter with this `ID`")
	cmd.Flags().Uint64Var(&limit, "limit", 0, "list this `many` at most; 0 means all")
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		found := eventingv1.DeadLetterPage{Items: []eventingv1.DeadLetter{}}
		err := c.eachLetter(ctx, filter, after, func(letter eventingv1.DeadLetter) bool {
			if found.More = limit > 0 && uint64(len(found.Items)) == limit; !found.More {
				found.Items = append(found.Items, letter)
			}
			return !found.More
		})
		switch {
		case err != nil:
			return err
		case format != "":
			return format.print(c.stdout, found)
		case len(found.Items) == 0 && after > 0:
			c.say("There are no %s after %d in namespace %s.", filter.letters(), after, c.namespace)
			return nil
		case len(found.Items) == 0:
			c.sayNoLetters(filter)
			return nil
		case found.More:
			defer c.say("There are more; go on with --after %d", found.Items[limit-1].ID)
		}
		rows := [][]string{{"ID", "AGE", "TRIGGER", "TARGET", "EVENT-ID", "ATTEMPTS", "BYTES", "ERROR"}}
		for _, l := range found.Items {
			rows = append(rows, []string{fmt.Sprint(l.ID), age(l.Time), l.Trigger, l.Target, l.EventID, fmt.Sprint(l.Attempts), fmt.Sprint(l.Size), l.Error})
		}
		return printTable(c.stdout, rows)
	})
}

func (c *client) sayNoLetters(f letterFilter) {
	c.say("There are no %s in namespace %s.", f.letters(), c.namespace)
}
