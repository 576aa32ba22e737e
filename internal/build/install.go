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
	"rouse.dev/rouse/internal/disk"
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

func (j *job) plan(ctx context.Context, code *os.Root) (steps []installStep, err error) {
	runtime := j.Runtime
	if len(runtime.Defaults) > 0 && runtime.Has(language.Defaults) {
		steps = append(steps, installStep{
			what: "default dependencies", args: script(language.Defaults, runtime.Defaults...),
			key: j.digest(runtime.Reach(language.Defaults), runtime.Defaults), results: []string{language.Folder + "/defaults"}, optional: true,
		})
	}
	if !j.installs || !runtime.Has(language.Install) {
		return steps, nil
	}
	step := installStep{what: "dependencies", args: script(language.Install)}
	// An install that may read all of the source may also write anywhere in it, so it is not kept.
	if paths := installInputs(code, runtime); paths != nil {
		inputs, err := hashPaths(ctx, code, paths)
		if err != nil {
			return nil, err
		}
		step.key, step.results = j.digest(runtime.Reach(language.Install), runtime.Installed, inputs), runtime.Installed
	}
	return append(steps, step), nil
}

// installInputs returns the paths of the source that an install reads. Bundled libraries are among them.
// It returns nil if that may be any.
func installInputs(code *os.Root, runtime *language.Runtime) []string {
	queue := append([]string{runtime.DependencyFile}, runtime.InstallInputs...)
	inputs := map[string]bool{}
	for _, name := range slices.Concat(queue, runtime.Installed) {
		inputs[name] = true
	}
	local := regexp.MustCompile(runtime.LocalPaths)
	for i := 0; i < len(queue) && runtime.LocalPaths != ""; i++ {
		text := readText(code, queue[i])
		if strings.ContainsRune(text, 0) { // a package's archive, whose bytes would match by chance
			continue
		}
		for _, match := range local.FindAllStringSubmatch(text, -1) {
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
				return nil
			}
		}
	}
	return slices.Sorted(maps.Keys(inputs))
}

func hashPaths(ctx context.Context, code *os.Root, paths []string) (string, error) {
	hash := sha256.New()
	add := func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // what is absent leaves no trace
		}
		if ctx.Err() != nil { // links to one large file cost an archive nothing, and each is read
			return ctx.Err()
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

func (j *job) install(ctx context.Context, step installStep) (err error) {
	key, keyIfWhole := step.key, step.key
	record, found := j.kept(key)
	if found && step.optional && len(record.Warnings) > 0 && time.Since(record.Made) > retryDefaults {
		// Another build may be linking to the old result, so later ones have names of their own: one
		// for a success, and one for the failure of each hour.
		keyIfWhole = j.digest(step.key, "retried")
		key = keyIfWhole
		if record, found = j.kept(key); !found {
			key = j.digest(step.key, time.Now().Truncate(retryDefaults).Unix())
			record, found = j.kept(key)
		}
	}
	if found {
		fmt.Fprintf(j.output, "The %s are unchanged: nothing to install.\n", step.what)
		for _, name := range step.results {
			err = errors.Join(err, linkTree(filepath.Join(j.store.path(j.Namespace, installs, key), codeDir), j.code, name))
		}
	} else {
		fmt.Fprintf(j.output, "Installing the %s\n", step.what)
		record.Made = time.Now()
		record.Warnings, err = j.step(ctx, "installing the "+step.what, step.args)
		if failed, ok := errors.AsType[*ToolError](err); ok && step.optional && ctx.Err() == nil {
			record.Warnings, err = append(record.Warnings, failed.Summary()+", so a handler that uses one will fail: see `rouse logs --build`"), nil
		}
		if len(record.Warnings) == 0 {
			key = keyIfWhole
		}
		if err == nil && len(step.results) > 0 {
			err = j.keep(step, record, j.store.path(j.Namespace, installs, key))
		}
	}
	j.artifact.Warnings = append(j.artifact.Warnings, record.Warnings...)
	if len(step.results) > 0 {
		j.artifact.Installs, j.linked = append(j.artifact.Installs, key), append(j.linked, step.results...)
	}
	return err
}

// kept finds an earlier install, and keeps it for a while.
func (j *job) kept(key string) (record installRecord, found bool) {
	dir := j.store.path(j.Namespace, installs, key)
	text, _ := os.ReadFile(filepath.Join(dir, installFile))
	found = key != "" && json.Unmarshal(text, &record) == nil && j.store.use(dir)
	return record, found
}

func (j *job) keep(step installStep, record installRecord, kept string) error {
	made, err := j.store.tempDir()
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveTree(made) }()
	text, err := json.Marshal(record)
	err = errors.Join(err, os.WriteFile(filepath.Join(made, installFile), text, 0o600), makeDir(filepath.Join(made, codeDir)))
	for _, name := range step.results {
		err = errors.Join(err, linkTree(j.code, filepath.Join(made, codeDir), name))
	}
	if !j.inPlace {
		err = errors.Join(err, syncTree(made, nil))
	}
	if err != nil {
		return fmt.Errorf("keeping the %s: %w", step.what, err)
	}
	return j.store.publish(made, kept)
}
