package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/dashboard"
)

func newDashboard() *cobra.Command {
	var port uint16
	var open bool
	cmd := &cobra.Command{
		Use:   "dashboard",
		Short: "Open the dashboard in a browser, signed in",
		Long: `Open the dashboard in a browser, with the rights of the kubeconfig, and print its link.
It is served on this machine's loopback until Ctrl-C, and needs only the server's API port.
Whoever has the link can use it.`,
		Example: `  rouse dashboard
  rouse dashboard -n shop --open=false --port 8082`,
		Args: needArgs(0, 0),
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "the `port` to serve on, as for an SSH tunnel; by default any that is free")
	cmd.Flags().BoolVar(&open, "open", true, "start the browser, which is $BROWSER or the desktop's")
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		if _, err := c.runtimes(ctx); err != nil { // which every user may ask, and only Rouse answers
			return err
		}
		session := &dashboard.Session{Key: rand.Text(), Namespace: c.namespace, Narrow: c.flags.namespace != ""}
		handler, err := dashboard.New(dashboard.Options{API: c.config, Session: session})
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(port)))
		if err != nil {
			return fmt.Errorf("cannot listen on port %d (%s); choose another with --port", port, err.Error()) // no error of the server's
		}
		server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
		defer context.AfterFunc(ctx, func() { _ = server.Close() })()
		link := "http://" + listener.Addr().String() + "/#token=" + session.Key
		c.say("Serving the dashboard of %s until Ctrl-C, at", c.config.Host)
		fmt.Fprintln(c.stdout, link)
		if open {
			defer c.browse(link)()
		}
		if err := server.Serve(listener); ctx.Err() == nil {
			return err
		}
		return nil
	})
}

// browse does not wait, as the program may be the browser itself, which outlives this one. It names a
// private file that leads to the link, since other users can read a command line.
func (c *client) browse(link string) (removeFile func()) {
	program := os.Getenv("BROWSER")
	switch {
	case program != "":
	case runtime.GOOS == "darwin":
		program = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" && os.Getenv("SUDO_USER") == "":
		program = "xdg-open"
	default: // there is no desktop, or it is not root's
		c.say("Open that link in a browser on this machine, or through a tunnel to its port.")
		return func() {}
	}
	file, err := os.CreateTemp("", "rouse-dashboard-*.html")
	if err != nil {
		c.say("Cannot start a browser (%v); open that link yourself.", err)
		return func() {}
	}
	_, err = fmt.Fprintf(file, `<!doctype html><meta http-equiv="refresh" content="0; url=%s">`, link)
	if err := errors.Join(err, file.Close(), exec.Command(program, file.Name()).Start()); err != nil {
		c.say("Cannot start a browser (%v); open that link yourself.", err)
	}
	return func() { _ = os.Remove(file.Name()) }
}
