package admission

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"rouse.dev/rouse/internal/settings"
)

// The bounds on the size of a refusal.
const (
	maxProblems    = 50
	maxValueLength = 200
)

// checker gathers the problems of one object. Its messages begin as Knative's do, since
// scripts and test suites match on them.
type checker struct {
	settings *settings.Settings
	problems []string
	omitted  int
}

// err returns the problems as one 400 Status error, or nil if there are none.
func (c *checker) err() error {
	if len(c.problems) == 0 {
		return nil
	}
	text := strings.Join(c.problems, "\n")
	if c.omitted > 0 {
		text += fmt.Sprintf("\nand %d more", c.omitted)
	}
	return refusal(text)
}

func refusal(problems string) error { return apierrors.NewBadRequest("validation failed: " + problems) }

// bounded cuts a list of problems or warnings to maxProblems.
func bounded(list []string) []string { return list[:min(len(list), maxProblems)] }

// addNew adds the problems that check finds in o, but for those that it also finds in old.
func (c *checker) addNew(o, old object, check func(found *checker, o object)) {
	problems := func(o object) []string {
		found := &checker{settings: c.settings}
		if o.exists() {
			check(found, o)
		}
		return found.problems
	}
	c.problems = bounded(append(c.problems, without(problems(o), problems(old))...))
}

func without(list, known []string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return slices.Contains(known, s) })
}

func (c *checker) add(message string, path fmt.Stringer, detail string) {
	if len(c.problems) == maxProblems {
		c.omitted++
		return
	}
	c.problems = append(c.problems, strings.TrimSuffix(message+": "+path.String()+"\n"+detail, "\n"))
}

func (c *checker) missing(path *field.Path, detail string) {
	c.add("missing field(s)", path, detail)
}

func (c *checker) forbidden(path *field.Path, detail string) {
	c.add("must not set the field(s)", path, detail)
}

func (c *checker) invalid(path *field.Path, value any, detail string) {
	c.add("invalid value: "+show(value), path, detail)
}

// invalidKeys takes errors whose Field is a key of the map at path.
func (c *checker) invalidKeys(path *field.Path, errs field.ErrorList) {
	for _, err := range errs {
		c.invalid(path.Child(err.Field), err.BadValue, err.Detail)
	}
}

// syntax refuses a value for which one of apimachinery's checks finds faults.
func (c *checker) syntax(path *field.Path, value string, check func(string) []string) {
	if faults := check(value); len(faults) > 0 {
		c.invalid(path, value, strings.Join(faults, "; "))
	}
}

// optional is syntax for a value that may be empty.
func (c *checker) optional(path *field.Path, value string, check func(string) []string) {
	if value != "" {
		c.syntax(path, value, check)
	}
}

// required is syntax for a value that must be present.
func (c *checker) required(path *field.Path, value string, check func(string) []string) {
	if value == "" {
		c.missing(path, "")
	}
	c.optional(path, value, check)
}

// unique refuses a value that seen already holds, and then adds it.
func (c *checker) unique(path *field.Path, value string, seen map[string]*field.Path) {
	if first, ok := seen[value]; ok && value != "" {
		c.invalid(path, value, "must be unique, but "+first.String()+" has the same value")
		return
	}
	seen[value] = path
}

// inRange checks a value that may be absent.
func inRange[T int32 | int64](c *checker, path *field.Path, value *T, low, high T) {
	if value != nil && (*value < low || *value > high) {
		c.add(fmt.Sprintf("expected %d <= %d <= %d", low, *value, high), path, "")
	}
}

// among checks a value that may be empty.
func among[T ~string](c *checker, path *field.Path, value T, allowed ...string) {
	if value != "" && !slices.Contains(allowed, string(value)) {
		c.invalid(path, value, "must be "+strings.Join(allowed, " or "))
	}
}

// gate refuses the field at path unless the feature is on.
func (c *checker) gate(path *field.Path, feature settings.Feature) {
	if !c.settings.Features.Enabled(feature) {
		c.forbidden(path, fmt.Sprintf("it needs %s to be enabled in the ConfigMap %s/config-features", feature, settings.Namespace))
	}
}

// gates maps the names of fields to the features that unlock them.
type gates map[string]settings.Feature

// only refuses every field set in the struct v but those listed in allowed or unlocked in gated.
// Naming what is allowed keeps the fields of later Kubernetes releases out until they work here.
func (c *checker) only(path *field.Path, v any, allowed string, gated gates) {
	names := strings.Fields(allowed)
	for _, name := range setFields(v) {
		if feature, ok := gated[name]; ok {
			c.gate(path.Child(name), feature)
		} else if !slices.Contains(names, name) {
			c.forbidden(path.Child(name), "")
		}
	}
}

// exactlyOne checks a struct whose fields are alternatives. choices are the ones to suggest.
func (c *checker) exactlyOne(path *field.Path, v any, choices string) {
	switch set := setFields(v); {
	case len(set) == 0:
		c.add("expected exactly one, got neither", children(path, strings.Fields(choices)...), "")
	case len(set) > 1:
		c.add("expected exactly one, got both", children(path, set...), "")
	}
}

// pathList names the fields that have a problem between them.
type pathList []string

func (p pathList) String() string { return strings.Join(p, ", ") }

func children(path *field.Path, names ...string) (paths pathList) {
	for _, name := range names {
		paths = append(paths, path.Child(name).String())
	}
	return paths
}

// setFields returns the JSON names of the fields that are not empty in v, a struct or a pointer to one.
func setFields(v any) (names []string) {
	value := reflect.Indirect(reflect.ValueOf(v))
	if !value.IsValid() {
		return nil
	}
	for name, f := range jsonFields(value.Type()) {
		content := value.FieldByIndex(f.Index)
		if kind := content.Kind(); !content.IsZero() && (kind != reflect.Slice && kind != reflect.Map || content.Len() > 0) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// jsonFields returns the fields of a struct type by JSON name, those of inlined structs included.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	fields := make(map[string]reflect.StructField, t.NumField())
	for i := range t.NumField() {
		f := t.Field(i)
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = f
		} else if f.Anonymous {
			for name, inner := range jsonFields(f.Type) {
				inner.Index = append([]int{i}, inner.Index...)
				fields[name] = inner
			}
		}
	}
	return fields
}

func sortedKeys[M ~map[K]V, K ~string, V any](m M) []K { return slices.Sorted(maps.Keys(m)) }

// show prints a user's value on one short line.
func show(value any) string {
	text := fmt.Sprint(value)
	if len(text) > maxValueLength {
		text = strings.ToValidUTF8(text[:maxValueLength], "") + "..."
	}
	if text == "" || text != strings.TrimSpace(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// changedFields returns the paths of the fields that differ between two structs of one type.
func changedFields[T any](path *field.Path, a, b *T) (paths pathList) {
	fields := jsonFields(reflect.TypeFor[T]())
	for _, name := range sortedKeys(fields) {
		of := func(v *T) any { return reflect.ValueOf(v).Elem().FieldByIndex(fields[name].Index).Interface() }
		if !same(of(a), of(b)) {
			paths = append(paths, path.Child(name).String())
		}
	}
	return paths
}
