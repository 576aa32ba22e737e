package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "write the command reference")

const referencePage = "../../docs/reference.md"

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, verb := range cmd.Commands() {
		eachCommand(verb, visit)
	}
}

func TestEachCommandHasAnExampleOfItself(t *testing.T) {
	root := newRoot()
	finish(root)
	eachCommand(root, func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has the example %q", cmd.CommandPath(), cmd.Example)
		}
	})
}

func TestCompletionNamesOnlyCommandsThatExist(t *testing.T) {
	for path := range argumentNames() {
		if cmd, rest, _ := newRoot().Find(strings.Fields(path)); len(rest) > 0 {
			t.Errorf("%s has no %v", cmd.CommandPath(), rest)
		}
	}
}

func TestTheReferenceIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(referencePage, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(referencePage); string(stored) != reference() {
		t.Errorf("%s is out of date (%v): run `make generate`", referencePage, err)
	}
}

func reference() string {
	var page strings.Builder
	page.WriteString(`# Command reference

<!-- Written by make generate, from the help of the commands. -->

[Commands](commands.md) says more of how they behave. Those that talk to a server also take ` +
		"`--kubeconfig FILE`, `--context NAME` and `-n NAMESPACE`, which [choose it](commands.md#choosing-the-server).\n\n| Command | What it does |\n|---|---|\n")
	root := newRoot()
	finish(root)
	for _, cmd := range root.Commands() {
		fmt.Fprintf(&page, "| [`%s`](#rouse-%[1]s) | %s |\n", cmd.Name(), cmd.Short)
	}
	eachCommand(root, func(cmd *cobra.Command) {
		if cmd != root && cmd.Parent().Name() != "completion" {
			describeCommand(&page, cmd)
		}
	})
	return page.String()
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	about := cmd.Long
	if about == "" || cmd.Name() == "completion" {
		about = cmd.Short + "."
	}
	fmt.Fprintf(page, "\n%s %s\n\n", strings.Repeat("#", len(strings.Fields(cmd.CommandPath()))), cmd.CommandPath())
	if cmd.Use != cmd.Name() {
		fmt.Fprintf(page, "`%s %s`\n\n", cmd.Parent().CommandPath(), cmd.Use)
	}
	fmt.Fprintf(page, "%s\n\n```sh\n%s\n```\n", about, strings.TrimSpace(strings.ReplaceAll(cmd.Example, "\n  ", "\n")))
	heading := "\n| Flag | Meaning |\n|---|---|\n"
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "kubeconfig" || f.Name == "context" || f.Name == "namespace" {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + value)
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		switch f.DefValue {
		case "", "false", "0", "0s", "[]":
		default:
			if f.Name != "data" { // whose default is the user's own
				usage += " (default " + f.DefValue + ")"
			}
		}
		fmt.Fprintf(page, "%s| `%s` | %s |\n", heading, strings.ReplaceAll(name, "|", `\|`), strings.ReplaceAll(usage, "|", `\|`))
		heading = ""
	})
}
