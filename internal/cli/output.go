package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/yaml"
)

// outputFormat is the value of -o. Empty means text for people.
type outputFormat string

func (f *outputFormat) register(cmd *cobra.Command) { f.registerAs(cmd, "output") }

func (f *outputFormat) registerAs(cmd *cobra.Command, name string) {
	cmd.Flags().VarP(f, name, "o", "print the result for a program to read")
}

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "json|yaml" }

func (f *outputFormat) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("the formats are json and yaml")
	}
	*f = outputFormat(value)
	return nil
}

func (f outputFormat) print(w io.Writer, v any) error {
	if f == "json" {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	}
	data, err := yaml.Marshal(v)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// printTable aligns rows in columns. An empty cell shows as a dash, so that scripts can count fields.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(oneLine(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// printSections prints a summary, and after it those tables that have more than a heading.
func printSections(w io.Writer, summary [][]string, tables ...[][]string) error {
	err := printTable(w, summary)
	for _, rows := range tables {
		if err == nil && len(rows) > 1 {
			fmt.Fprintln(w)
			err = printTable(w, rows)
		}
	}
	return err
}

func oneLine(text string) string { return printable(strings.Join(strings.Fields(text), " ")) }

// printable writes as escapes whatever a terminal would obey or hide, but for tabs and line breaks.
func printable(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; r == '\n' || r == '\t' || unicode.IsGraphic(r) && utf8.ValidString(char) {
			safe.WriteString(char)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(char), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

func age(t time.Time) string { return duration.HumanDuration(time.Since(t)) }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1fMiB", float64(n)/(1<<20)) }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// fitToPrint gives an object back the kind that decoding took, and leaves out its managed fields, as kubectl does.
func fitToPrint(obj object, kind schema.GroupVersionKind) object {
	obj.GetObjectKind().SetGroupVersionKind(kind)
	obj.SetManagedFields(nil)
	return obj
}

// printList prints a list as fitToPrint leaves an object.
func (f outputFormat) printList(w io.Writer, list runtime.Object, kind schema.GroupVersionKind) error {
	list.GetObjectKind().SetGroupVersionKind(kind)
	err := meta.EachListItem(list, func(item runtime.Object) error {
		item.(metav1.Object).SetManagedFields(nil)
		return nil
	})
	if err != nil {
		return err
	}
	return f.print(w, list)
}
