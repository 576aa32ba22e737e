package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/source"
)

// isPath tells source from an image's name. A file with no suffix is more likely the program that the image holds.
func isPath(argument string) bool {
	if strings.IndexAny(argument, "./") == 0 || strings.HasSuffix(argument, "/") {
		return true
	}
	if info, err := os.Stat(argument); err == nil {
		return info.IsDir() || filepath.Ext(argument) != ""
	}
	// A mistyped file is not looked for in a registry.
	_, packing := source.Split(argument)
	_, err := os.Stat(filepath.Dir(argument))
	return err == nil && (packing != "" || source.IsCode(argument))
}

func nameForPath(path string) string {
	full, _ := filepath.Abs(path)
	name := filepath.Base(full)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		name, _ = source.Split(name)
	}
	return strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

func (c *client) deploySource(ctx context.Context, name, path string, f deployFlags, w waitFlags) error {
	src, err := source.Open(ctx, path, f.envFiles...)
	if err != nil {
		return err
	}
	defer src.Close()
	deps, err := c.readDependencies(ctx, f.dependencies)
	if err != nil {
		return err
	}
	hints := source.Hints{Runtime: f.runtime}
	if f.given("handler") {
		hints.Handler = &f.handler
	}
	if hints.Runtimes, err = c.runtimes(ctx); err != nil {
		return err
	}
	var stored, fn *functions.Function
	var plan source.Plan
	err = retryRaces(func() error {
		if stored, err = c.findFunction(ctx, name); err != nil {
			return err
		}
		if fn = stored.DeepCopy(); stored == nil {
			fn = &functions.Function{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: kubelessLabels(name)}}
		}
		hints.Stored = fn.Spec
		before := plan
		if plan, err = src.Plan(hints); err != nil {
			return errors.Join(err, hintAtImage(path))
		}
		if err := f.editFunction(c, fn); err != nil {
			return err
		}
		if plan != before {
			c.announce(fmt.Sprintf("Deploying %s as function %s (%s, %s)", path, name, plan.Runtime.Name,
				cmp.Or(prefixed("handler ", plan.Handler), "a whole program")), c.namespace)
		}
		code, err := c.send(ctx, src)
		if err != nil {
			return err
		}
		ofAnotherLanguage := func(r functions.Runtime) bool {
			return r.Name == fn.Spec.Runtime && r.DependencyFile != plan.Runtime.DependencyFile
		}
		if f.given("dependencies") || plan.OwnDeps || slices.ContainsFunc(hints.Runtimes, ofAnotherLanguage) {
			fn.Spec.Deps = deps
		}
		if src.Packing != "" && !f.given("dependencies") {
			code.contentType += "+" + functions.ContentDeps
		}
		code.set(&fn.Spec)
		fn.Spec.Runtime, fn.Spec.Handler = plan.Runtime.Name, plan.Handler
		if stored == nil {
			fn, err = c.createFunction(ctx, fn)
		} else {
			fn, err = c.updateFunction(ctx, stored, fn)
		}
		return err
	})
	if err != nil {
		return err
	}
	beside := filepath.Join(filepath.Dir(path), plan.Runtime.DependencyFile)
	if info, err := os.Stat(beside); err == nil && !info.IsDir() && src.Packing == "" && !f.given("dependencies") {
		if text, _ := c.readDependencies(ctx, beside); text != fn.Spec.Deps {
			c.warn(fmt.Sprintf("%s is not read; to install from it, add --dependencies %[1]s, or deploy the folder", beside))
		}
	}
	if fn == stored {
		c.say("%s: nothing has changed", name)
	}
	if w.enabled {
		if fn, err = c.awaitFunction(ctx, w, c.namespace, name, "", fn == stored); err != nil {
			return errors.Join(err, hintAtFolder(path, src, err))
		}
	} else {
		c.noteIfFunctionPinned(ctx, name)
	}
	return c.printURL(name, fn.Status.URL)
}

// hintAtImage is for a user who meant an image, and happens to have a folder of its name.
func hintAtImage(path string) error {
	if strings.ContainsAny(path, "./") {
		return nil
	}
	return fmt.Errorf("if you mean the image and not the folder, write %s:latest", path)
}

// importedName finds the modules that the runtimes name when an import fails.
var importedName = regexp.MustCompile(`(?:No module named|Cannot find module|cannot load such file --|Failed opening required) '?(?:\S*/)?([\w-]+)`)

// hintAtFolder is for a single file that has failed for lack of its neighbour.
func hintAtFolder(path string, src *source.Source, failure error) error {
	missing := importedName.FindStringSubmatch(failure.Error())
	if src.Packing != "" || missing == nil {
		return nil
	}
	for _, name := range []string{missing[1] + filepath.Ext(path), missing[1]} {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), name)); err == nil && name != src.Name {
			return fmt.Errorf("only %s was sent; to send %s with it, deploy their folder", src.Name, name)
		}
	}
	return nil
}
