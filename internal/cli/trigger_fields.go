package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

// A triggerField is a flag of create and update, and the field that it sets. The server judges the values.
type triggerField struct {
	flag, letter, usage string
	path                []string
	required            bool   // by create
	initial             string // what create takes if the flag is not given
	isSwitch            bool
	// parse turns the flag's text into JSON's types. Without it, the field is that text.
	parse func(c *client, text string) (any, error)
}

func inSpec(path ...string) []string { return append([]string{"spec"}, path...) }

func functionField(flag string) triggerField {
	return triggerField{flag: flag, path: inSpec("function-name"), required: true, usage: "the `name` of the function to call"}
}

// withDelivery adds the flags of every kind that keeps events.
func withDelivery(own ...triggerField) []triggerField {
	return append(own,
		triggerField{flag: "retry", path: inSpec("delivery", "retry"), parse: parseCount, usage: "how many more `calls` follow a failed one, 8 at first"},
		triggerField{flag: "backoff", path: inSpec("delivery", "backoffDelay"), parse: parseDelay, usage: "the `delay` before the first of them, 50ms at first"},
		triggerField{flag: "backoff-policy", path: inSpec("delivery", "backoffPolicy"), usage: "how the delay grows, `exponential|linear`"},
		triggerField{flag: "call-timeout", path: inSpec("delivery", "timeout"), parse: parseDelay, usage: "the `time` that one call may take, if less than the function's timeout"},
		triggerField{flag: "concurrency", path: []string{"metadata", "annotations", eventingv1.ConcurrencyAnnotation}, usage: "the most `calls` at a time to each function"},
	)
}

func parseCount(_ *client, text string) (any, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 {
		return nil, fmt.Errorf("%q is no count; give 0 or more", text)
	}
	return n, nil
}

// parseDelay gives the ISO 8601 form that the spec has, and lets that form pass.
func parseDelay(_ *client, text string) (any, error) {
	if strings.HasPrefix(text, "P") {
		return text, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return nil, fmt.Errorf("%q is no length of time; give one such as 500ms or 2m", text)
	}
	return "PT" + strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "S", nil
}

// triggerFlags are those of one create or update.
type triggerFlags struct {
	cmd    *cobra.Command
	fields []triggerField
	unset  []string
	previewFlags
}

func (k *triggerKind) flagsOf(cmd *cobra.Command, creates bool) *triggerFlags {
	f := &triggerFlags{cmd: cmd, fields: k.fields}
	flags := cmd.Flags()
	for _, field := range k.fields {
		switch {
		case field.isSwitch:
			flags.Bool(field.flag, false, field.usage)
		case creates && field.required:
			flags.StringP(field.flag, field.letter, "", field.usage+" (required)")
		case creates:
			flags.StringP(field.flag, field.letter, field.initial, field.usage)
		default:
			flags.StringP(field.flag, field.letter, "", field.usage)
		}
	}
	if !creates {
		flags.StringSliceVar(&f.unset, "unset", nil, "remove what these `flags` have set, named without their dashes")
	}
	f.register(cmd, k.Kind)
	return f
}

// text is empty for a flag that is not given. So an empty value, which scripts give for a variable that is not set, changes nothing.
func (f *triggerFlags) text(field triggerField) string {
	flag := f.cmd.Flags().Lookup(field.flag)
	if field.isSwitch && !flag.Changed {
		return ""
	}
	return cmp.Or(flag.Value.String(), flag.DefValue)
}

func (f *triggerFlags) checkRequired() error {
	var missing []string
	for _, field := range f.fields {
		if field.required && f.text(field) == "" {
			missing = append(missing, "--"+field.flag)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("a new trigger needs %s; see `%s --help`", strings.Join(missing, ", "), f.cmd.CommandPath())
	}
	return nil
}

func (f *triggerFlags) edit(c *client, obj *unstructured.Unstructured) error {
	for _, name := range f.unset {
		at := slices.IndexFunc(f.fields, func(field triggerField) bool { return field.flag == name })
		if at < 0 || f.fields[at].required {
			return fmt.Errorf("--unset is %q; name a flag that a trigger can do without, such as %s", name, f.fields[len(f.fields)-1].flag)
		}
		unstructured.RemoveNestedField(obj.Object, f.fields[at].path...)
	}
	setBy := map[string]string{}
	for _, field := range f.fields {
		text, id := f.text(field), strings.Join(field.path, ".")
		if text == "" {
			continue
		} else if setBy[id] != "" {
			return errors.New("--" + setBy[id] + " and --" + field.flag + " do not go together; keep one")
		}
		setBy[id] = field.flag
		var value any = text
		var err error
		if field.isSwitch {
			value = text == "true"
		} else if field.parse != nil {
			value, err = field.parse(c, text)
		}
		if err == nil {
			err = unstructured.SetNestedField(obj.Object, value, field.path...)
		}
		if err != nil {
			return fmt.Errorf("--%s: %w", field.flag, err)
		}
	}
	return nil
}
