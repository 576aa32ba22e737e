package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/logs"
)

type logsFlags struct {
	follow, prefix, build               bool
	tail                                int
	since                               time.Duration
	revision, container, search, output string
}

func newLogs() *cobra.Command {
	var f logsFlags
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print what a service's instances have written",
		Long:  "Print what a service's instances have written, those that have stopped included.",
		Example: `  rouse logs shop --tail 20
  rouse logs shop -f --revision shop-00002
  rouse logs shop --search timeout -o json`,
		Args: needArgs(1, 1),
	}
	flags := cmd.Flags()
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on printing new lines, through sleeps and new revisions")
	flags.IntVar(&f.tail, "tail", -1, "begin this many `lines` from the end; -1 means all")
	flags.DurationVar(&f.since, "since", 0, "leave out lines older than this, such as 10m")
	flags.StringVar(&f.revision, "revision", "", "keep to the revision of this `name`")
	flags.StringVarP(&f.container, "container", "c", "", "keep to the container of this `name`")
	flags.StringVar(&f.search, "search", "", "keep to the lines that have this `text`, in any letter case")
	flags.StringVarP(&f.output, "output", "o", "", "print each line as a JSON object, with where it is from; the only `format` is json")
	flags.BoolVar(&f.prefix, "prefix", false, "begin each line with its time, instance and container")
	flags.BoolVar(&f.build, "build", false, "print the output of a function's last build, until that ends")
	for _, other := range []string{"tail", "since", "revision", "container", "prefix", "search", "output"} {
		cmd.MarkFlagsMutuallyExclusive("build", other)
	}
	cmd.MarkFlagsMutuallyExclusive("output", "prefix")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		if f.output != "" && f.output != "json" {
			return fmt.Errorf("--output is %q, but the only format is json", f.output)
		}
		if f.build {
			return c.printBuild(ctx, args[0])
		}
		return c.printLogs(ctx, args[0], f)
	})
}

func (c *client) printLogs(ctx context.Context, name string, f logsFlags) error {
	if f.follow {
		if err := c.checkLogSource(ctx, name, f.revision); err != nil {
			return err
		}
	}
	printed, err := c.copyLogs(ctx, name, f)
	switch {
	case f.follow && ctx.Err() != nil:
		return nil // an interrupt is the usual way to end
	case f.follow && err == nil:
		return errors.New("the server ended the stream of logs, as it does when it stops, a cluster's leader changes or your access ends; run this again")
	case err != nil && (f.follow || !apierrors.IsNotFound(err)):
		return err
	case printed:
		return nil
	}
	// Logs outlive services and revisions, so a name is in doubt only if it has no lines.
	if err := c.checkLogSource(ctx, name, f.revision); err != nil {
		return err
	}
	if c.lacksRouse() {
		return errors.New("there are no logs")
	}
	c.say("There are no lines to show for %s; -f waits for new ones.", name)
	return nil
}

func (c *client) checkLogSource(ctx context.Context, name, revision string) error {
	svc, err := c.service(ctx, name)
	if _, unbuilt := errors.AsType[*unbuiltError](err); unbuilt && revision == "" {
		c.say("%s has had no build that succeeded; %s shows the build.", name, c.suggest(c.namespace, "logs", name, "--build"))
		return nil
	}
	if err != nil || revision == "" {
		return err
	}
	revisions, err := c.revisions(ctx, svc)
	if err == nil {
		_, err = c.findRevision(svc, revisions, revision)
	}
	return err
}

func (c *client) copyLogs(ctx context.Context, name string, f logsFlags) (printed bool, err error) {
	request := c.ownRoute(http.MethodGet, c.namespace, "services").Name(name).SubResource("log").
		Param("follow", strconv.FormatBool(f.follow)).Param("revision", f.revision).Param("container", f.container).Param("search", f.search)
	if f.tail != -1 {
		request.Param("tail", strconv.Itoa(f.tail))
	}
	if f.since != 0 {
		request.Param("since", f.since.String())
	}
	stream, err := request.Stream(ctx)
	if err != nil {
		return false, err
	}
	defer func() { _ = stream.Close() }()
	for decoder := json.NewDecoder(stream); ; printed = true {
		var line logs.Line
		if err := decoder.Decode(&line); errors.Is(err, io.EOF) {
			return printed, nil
		} else if err != nil {
			return printed, fmt.Errorf("the stream of logs broke off (%w); check that the server is up, and run this again", err)
		}
		if f.output != "" {
			whole, _ := json.Marshal(line)
			line.Text = string(whole)
		} else if f.prefix {
			line.Text = fmt.Sprintf("%s %s/%s %s", line.Time.Local().Format("2006-01-02T15:04:05.000Z07:00"), line.Instance, line.Container, line.Text)
		}
		if _, err := fmt.Fprintln(c.stdout, line.Text); err != nil {
			return printed, err
		}
	}
}
