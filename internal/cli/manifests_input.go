package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"rouse.dev/rouse/internal/kustomize"
	"rouse.dev/rouse/internal/kustomize/textfile"
	"rouse.dev/rouse/internal/source"
)

// manifestFlags say where manifests come from.
type manifestFlags struct {
	files     []string
	kustomize string
}

func (f *manifestFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.files, "filename", "f", nil, "a YAML or JSON `file`, a folder of them, a URL, or - for standard input; repeatable")
	cmd.Flags().StringVarP(&f.kustomize, "kustomize", "k", "", "a `folder` with a kustomization.yaml")
}

func (f manifestFlags) given() bool { return len(f.files) > 0 || f.kustomize != "" }

func (f manifestFlags) read(ctx context.Context, stdin io.Reader) ([]manifest, error) {
	if len(f.files) > 0 && f.kustomize != "" {
		return nil, errors.New("-f and -k do not go together; list the files in the kustomization, or run two commands")
	}
	builder := resource.NewLocalBuilder().Unstructured().Flatten().ContinueOnError()
	if f.kustomize != "" {
		text, err := kustomize.Build(f.kustomize)
		if err != nil {
			return nil, fmt.Errorf("cannot build the kustomization in %s: %w", f.kustomize, adviseQuotes(err))
		}
		builder.Stream(bytes.NewReader(text), f.kustomize)
	}
	// The builder could open the files too, but it shows nobody their text and lets a key be repeated.
	for _, argument := range f.files {
		files, err := expand(argument)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			source, text, err := readManifest(ctx, file, stdin)
			if err == nil {
				text, err = textfile.DecodeYAML(text)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot read %s: %w", source, adviseQuotes(err))
			}
			builder.Stream(bytes.NewReader(text), source)
		}
	}
	infos, err := builder.Do().Infos()
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifests: %w", adviseQuotes(err))
	}
	var manifests []manifest
	for _, info := range infos {
		obj, ok := info.Object.(*unstructured.Unstructured)
		if !ok {
			return nil, fmt.Errorf("%s holds something that is not an object; give each document an apiVersion, a kind and a name", info.Source)
		}
		manifests = append(manifests, manifest{Unstructured: obj, source: info.Source})
	}
	if len(manifests) == 0 {
		return nil, errors.New("the input holds no objects; give YAML or JSON documents with an apiVersion, a kind and a name")
	}
	return manifests, nil
}

func isURL(file string) bool {
	return strings.HasPrefix(file, "https://") || strings.HasPrefix(file, "http://")
}

// expand returns the files that a value of -f stands for. There is at least one.
func expand(argument string) ([]string, error) {
	if argument == "-" || isURL(argument) {
		return []string{argument}, nil
	}
	info, err := os.Stat(argument)
	if errors.Is(err, os.ErrNotExist) {
		if matches, _ := filepath.Glob(argument); len(matches) > 0 {
			return matches, nil
		}
		return nil, fmt.Errorf("%s does not exist; check the path", argument)
	}
	if err != nil || !info.IsDir() {
		return []string{argument}, err
	}
	entries, err := os.ReadDir(argument)
	var files []string
	for _, entry := range entries {
		if strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())) == "kustomization" {
			return nil, fmt.Errorf("%s is a kustomization; give its folder to -k", filepath.Join(argument, entry.Name()))
		}
		if !entry.IsDir() && slices.Contains(resource.FileExtensions, filepath.Ext(entry.Name())) {
			files = append(files, filepath.Join(argument, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file; subfolders are not read, so name each with -f", argument)
	}
	return files, err
}

func readManifest(ctx context.Context, file string, stdin io.Reader) (source string, data []byte, err error) {
	switch {
	case file == "-":
		data, err = interruptibly(ctx, func() ([]byte, error) { return io.ReadAll(stdin) })
		return "standard input", data, err
	case isURL(file):
		if data, err = download(ctx, file); err != nil {
			// Wrapped, a network error would be taken for one of the server's.
			err = errors.New(err.Error() + "; check the URL")
		}
	default:
		data, err = os.ReadFile(file)
	}
	return file, data, err
}

func download(ctx context.Context, url string) ([]byte, error) {
	body, err := source.Get(ctx, url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(body)
}

// interruptibly lets Ctrl-C end a read from a terminal. The read itself lasts until the program exits.
func interruptibly(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, errors.New("interrupted; nothing was changed")
	}
}

var unquotedString = regexp.MustCompile(`cannot unmarshal (number|bool) into .* of type string|did not find expected alphabetic or numeric character`)

// adviseQuotes gives the remedy for the commonest slips in a manifest: `value: 1` where a string is due, and
// `schedule: */5 * * * *`, which YAML takes for an alias.
func adviseQuotes(err error) error {
	if unquotedString.MatchString(err.Error()) {
		return fmt.Errorf("%w; put the value in quotes", err)
	}
	return err
}
