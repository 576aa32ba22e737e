//go:build ignore

// This program runs openapi-gen, which takes whole packages, and keeps only the schemas that the
// types named as arguments refer to. That leaves out nine tenths of core/v1.
package main

import (
	"fmt"
	"go/format"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

const file = "zz_generated.openapi.go"

var (
	entry      = regexp.MustCompile(`(?m)^\t\t(\w+\.(\w+))\{\}\.OpenAPIModelName\(\): +(\w+)\(ref\),\n`)
	function   = regexp.MustCompile(`(?ms)^func (schema_\w+)\(.*?^}\n`)
	reference  = regexp.MustCompile(`(\w+\.\w+)\{\}\.OpenAPIModelName\(\)`)
	importLine = regexp.MustCompile(`(?m)^\t(\w+) "[^"]+"\n`)
	// shipped matches the schemas that come with apiextensions-apiserver. Their packages are
	// inputs only so that references to them get the right names.
	shipped = regexp.MustCompile(`_(meta_v1|api_resource|pkg_runtime)_`)
)

func main() {
	source, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	pruned, err := format.Source([]byte(prune(source, os.Args[1:])))
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile(file, pruned, 0o644); err != nil {
		log.Fatal(err)
	}
}

func generate() (string, error) {
	version, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kube-openapi").Output()
	if err != nil {
		return "", fmt.Errorf("finding the version of kube-openapi: %w", err)
	}
	dir, err := os.MkdirTemp("", "openapi")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	cmd := exec.Command("go", "run", "k8s.io/kube-openapi/cmd/openapi-gen@"+strings.TrimSpace(string(version)),
		"--output-dir", dir, "--output-file", file, "--report-filename", os.DevNull,
		"--output-pkg", "rouse.dev/rouse/internal/apiserver/corekinds/openapi",
		"k8s.io/api/core/v1", "k8s.io/api/rbac/v1", "k8s.io/api/authentication/v1", "k8s.io/api/authorization/v1",
		"k8s.io/apimachinery/pkg/util/intstr",
		"k8s.io/apimachinery/pkg/apis/meta/v1", "k8s.io/apimachinery/pkg/api/resource", "k8s.io/apimachinery/pkg/runtime")
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return "", fmt.Errorf("openapi-gen: %w", err)
	}
	source, err := os.ReadFile(filepath.Join(dir, file))
	return string(source), err
}

func prune(source string, roots []string) string {
	bodies := map[string]string{} // by function
	for _, m := range function.FindAllStringSubmatch(source, -1) {
		bodies[m[1]] = m[0]
	}
	functions := map[string]string{} // by type, with and without its package
	for _, m := range entry.FindAllStringSubmatch(source, -1) {
		if !shipped.MatchString(m[3]) {
			functions[m[1]], functions[m[2]] = m[3], m[3]
		}
	}
	needed := map[string]bool{}
	for ; len(roots) > 0; roots = roots[1:] {
		if name := functions[roots[0]]; !needed[name] {
			needed[name] = true
			for _, m := range reference.FindAllStringSubmatch(bodies[name], -1) {
				roots = append(roots, m[1])
			}
		}
	}
	keep := func(re *regexp.Regexp, wanted func(match []string) bool) {
		source = re.ReplaceAllStringFunc(source, func(text string) string {
			if wanted(re.FindStringSubmatch(text)) {
				return text
			}
			return ""
		})
	}
	keep(entry, func(m []string) bool { return needed[m[3]] })
	keep(function, func(m []string) bool { return needed[m[1]] })
	keep(importLine, func(m []string) bool { return regexp.MustCompile(`\b` + m[1] + `\.[A-Z]`).MatchString(source) })
	return source
}
