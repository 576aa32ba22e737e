// Package cli is the rouse command line, with files named after its commands. Results go to
// standard output; progress, warnings and errors go to standard error.
package cli

//go:generate go test -run TestTheReferenceIsCurrent -update

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

// RunAs executes one command line of the program at a path, and returns its exit status. Named kubeless, it has that program's commands.
func RunAs(ctx context.Context, program string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	if filepath.Base(program) == kubelessName {
		root = newKubelessRoot()
	}
	root.SetOut(stdout) // which the scripts for shells are bound to as they are added
	finish(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, root.Name()+":", err)
		return 1
	}
	return 0
}

// finish adds what covers every command.
func finish(root *cobra.Command) {
	addCompletion(root, argumentNames())
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print a script with which a shell completes commands, flags and the names of objects"
	completion.Example = "  source <(" + root.Name() + " completion bash)"
	for _, shell := range completion.Commands() {
		shell.Example = "  " + shell.CommandPath() + " > " + root.Name() + "." + shell.Name()
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "rouse",
		Short: "Run HTTP services and functions that sleep when idle and wake on a request",
		Example: `  rouse up
  rouse deploy hello.py`,
	}
	root.AddCommand(
		newApply(),
		newAutoscale(),
		newBackup(),
		newDashboard(),
		newDeadLetters(),
		newDelete(),
		newDeploy(),
		newDescribe(),
		newDoctor(),
		newDomain(),
		newFunction(),
		newImage(),
		newInstall(),
		newKubeconfig(),
		newList(),
		newLogs(),
		newRestart(),
		newRestore(),
		newRollback(),
		newSecret(),
		newServerConfig(),
		newTopic(),
		newTraffic(),
		newTrigger(),
		newUp(),
		newVersion("rouse", fmt.Sprintf("rouse %s %s/%s", Version, runtime.GOOS, runtime.GOARCH)),
	)
	return root
}

// withVerbs makes cmd a group of commands.
func withVerbs(cmd *cobra.Command, verbs ...*cobra.Command) *cobra.Command {
	// Without these two, cobra answers a mistyped verb with help and success.
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(verbs...)
	return cmd
}

// needArgs accepts from least to most arguments, and otherwise shows how the command is written.
func needArgs(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing; the form is `%s`", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q; the form is `%s`", args[most], cmd.UseLine())
		}
		return nil
	}
}
