package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"rouse.dev/rouse/internal/build/language"
)

const (
	installFile = "install.json"
	// retryDefaults is how long default dependencies that could not be had are not asked for again.
	retryDefaults = time.Hour
	// maxInputs bounds the files that are searched for local paths. Past it, all of the source counts.
	maxInputs = 256
)

// An installStep is a step whose result is kept for later builds.
type installStep struct {
	what     string
	args     []string
	key      string
	results  []string
	optional bool
}

// An installRecord lies beside a step's results.
type installRecord struct {
	Made     time.Time `json:"made"`
	Warnings []string  `json:"warnings,omitempty"`
}

func (j *job) plan(code *os.Root) (steps []installStep, err error) {
	runtime := j.Runtime
	if len(runtime.Defaults) > 0 && runtime.Has(language.Defaults) {
		steps = append(steps, installStep{
			what: "default dependencies", args: script(language.Defaults, runtime.Defaults...),
			key: j.digest(runtime.Files, runtime.Defaults), results: []string{language.Folder + "/defaults"}, optional: true,
		})
	}
	if j.installs && runtime.Has(language.Install) {
		inputs, err := hashPaths(code, installInputs(code, runtime))
		if err != nil {
			return nil, err
		}
		steps = append(steps, installStep{
			what: "dependencies", args: script(language.Install),
			key: j.digest(runtime.Files, runtime.Installed, inputs), results: runtime.Installed,
		})
	}
	return steps, nil
}

// installInputs returns the paths of the source that an install reads. Bundled libraries are among them.
func installInputs(code *os.Root, runtime *language.Runtime) []string {
	queue := append([]string{runtime.DependencyFile}, runtime.InstallInputs...)
	inputs := map[string]bool{}
	for _, name := range slices.Concat(queue, runtime.Installed) {
		inputs[name] = true
	}
	local := regexp.MustCompile(runtime.LocalPaths)
	for i := 0; i < len(queue) && runtime.LocalPaths != ""; i++ {
		for _, match := range local.FindAllStringSubmatch(readText(code, queue[i]), -1) {
			named := cmp.Or(match[1:]...)
			if wild := strings.IndexAny(named, "*?[{"); wild >= 0 {
				named = path.Dir(named[:wild] + "x")
			}
			// Tools differ in what a path is relative to.
			for _, name := range []string{path.Clean(named), path.Join(path.Dir(queue[i]), named)} {
				if _, err := code.Lstat(name); err == nil && !inputs[name] {
					inputs[name], queue = true, append(queue, name)
				}
			}
			if inputs["."] || len(queue) > maxInputs {
				return []string{"."}
			}
		}
	}
	return slices.Sorted(maps.Keys(inputs))
}

func hashPaths(code *os.Root, paths []string) (string, error) {
	hash := sha256.New()
	add := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // what is absent leaves no trace
		}
		link, _ := code.Readlink(name)
		fmt.Fprintf(hash, "%q %q\n", name, link)
		if file, err := code.Open(name); err == nil {
			size, _ := io.Copy(hash, file)
			fmt.Fprintln(hash, size)
			return file.Close()
		}
		return nil
	}
	for _, name := range paths {
		if err := fs.WalkDir(code.FS(), name, add); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}

func (j *job) install(ctx context.Context, step installStep) error {
	kept := j.store.path(j.Namespace, installs, step.key)
	var record installRecord
	text, _ := os.ReadFile(filepath.Join(kept, installFile))
	found := json.Unmarshal(text, &record) == nil
	if found && step.optional && len(record.Warnings) > 0 && time.Since(record.Made) > retryDefaults {
		// Another build may be linking to the old result, so the new one gets a name of its own.
		step.key = j.digest(step.key, time.Now().Truncate(retryDefaults).Unix())
		return j.install(ctx, step)
	}
	var err error
	if found && j.store.use(kept) {
		fmt.Fprintf(j.output, "The %s are unchanged: nothing to install.\n", step.what)
		for _, name := range step.results {
			err = errors.Join(err, linkTree(filepath.Join(kept, codeDir), j.code, name))
		}
	} else {
		fmt.Fprintf(j.output, "Installing the %s\n", step.what)
		record.Made = time.Now()
		record.Warnings, err = j.step(ctx, "installing the "+step.what, step.args)
		if failed, ok := errors.AsType[*ToolError](err); ok && step.optional && ctx.Err() == nil {
			record.Warnings, err = append(record.Warnings, failed.Summary()+", so a handler that uses one will fail: see `rouse logs --build`"), nil
		}
		if err == nil && len(step.results) > 0 {
			err = j.keep(step, record, kept)
		}
	}
	j.artifact.Warnings, j.artifact.Installs = append(j.artifact.Warnings, record.Warnings...), append(j.artifact.Installs, step.key)
	return err
}

func (j *job) keep(step installStep, record installRecord, kept string) error {
	made, err := j.store.tempDir()
	if err != nil {
		return err
	}
	defer func() { _ = removeTree(made) }()
	text, err := json.Marshal(record)
	err = errors.Join(err, os.WriteFile(filepath.Join(made, installFile), text, 0o600), makeDir(filepath.Join(made, codeDir)))
	for _, name := range step.results {
		err = errors.Join(err, linkTree(j.code, filepath.Join(made, codeDir), name))
	}
	if err := errors.Join(err, syncTree(made, true)); err != nil {
		return fmt.Errorf("keeping the %s: %w", step.what, err)
	}
	return j.store.publish(made, kept)
}
