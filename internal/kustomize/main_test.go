package kustomize_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	streams "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"rouse.dev/rouse/internal/kustomize"
)

// tree is the content of files by their path. A path that ends in a slash, or is empty, stands for
// that folder's kustomization.
type tree map[string]string

func (files tree) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if name == "" || strings.HasSuffix(name, "/") {
			name += "kustomization.yaml"
		}
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	}
	return dir
}

func (files tree) build(t *testing.T) objects {
	t.Helper()
	text, err := kustomize.Build(files.write(t))
	must(t, err)
	return parse(t, text)
}

func (files tree) refused(t *testing.T, message string) {
	t.Helper()
	if text, err := kustomize.Build(files.write(t)); err == nil || !strings.Contains(err.Error(), message) {
		t.Errorf("got %v, want an error with %q\n%s", err, message, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// objects are a build's result, by "Kind/name".
type objects map[string]any

func parse(t *testing.T, text []byte) objects {
	t.Helper()
	result := objects{}
	for documents := streams.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var obj map[string]any
		err := documents.Decode(&obj)
		if errors.Is(err, io.EOF) {
			return result
		}
		must(t, err)
		result[obj["kind"].(string)+"/"+obj["metadata"].(map[string]any)["name"].(string)] = obj
	}
}

// has compares the value at a path of keys with want, which is YAML.
func (o objects) has(t *testing.T, object, path, want string) {
	t.Helper()
	got, ok := o[object]
	if !ok {
		t.Fatalf("no %s in %v", object, o)
	}
	for key := range strings.SplitSeq(path, ".") {
		fields, _ := got.(map[string]any)
		got = fields[key]
	}
	var wanted any
	must(t, yaml.Unmarshal([]byte(want), &wanted))
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s %s:\n got %v\nwant %v", object, path, got, wanted)
	}
}

// flow returns a one-line object of Rouse's, which can also be quoted as an inline patch.
func flow(kind, name, spec string) string {
	version := "v1"
	if kind == "DomainMapping" {
		version = "v1beta1"
	}
	return "{apiVersion: serving.knative.dev/" + version + ", kind: " + kind + ", metadata: {name: " + name + "}, spec: " + strings.Join(strings.Fields(spec), " ") + "}"
}

func service(name, pod string) string { return flow("Service", name, "{template: {spec: {"+pod+"}}}") }

func documents(objects ...string) string { return "---\n" + strings.Join(objects, "\n---\n") + "\n" }

const component = "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n"
