// Package function gives a Function's spec its meaning: the source to build, and the Service to run.
// It runs nothing.
package function

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/quantity"
)

const (
	defaultTimeout = 180 * time.Second
	// MaxTimeout bounds a call.
	MaxTimeout = 24 * time.Hour
	// maxHalf bounds each half of a handler. A count in the pattern would copy Unicode's tables as many times.
	maxHalf = 200
)

// The halves go into a file's name and into generated code.
var validHandler = regexp.MustCompile(`^([\pL\pN_][\pL\pN_-]*)\.([\pL_$][\pL\pN_$]*)$`)

// Handler returns the halves of the handler, which are empty for a whole program.
func Handler(spec *functions.FunctionSpec) (module, function string, err error) {
	if halves := validHandler.FindStringSubmatch(spec.Handler); halves != nil {
		if max(utf8.RuneCountInString(halves[1]), utf8.RuneCountInString(halves[2])) > maxHalf {
			return "", "", fmt.Errorf("spec.handler has a name of more than %d characters; shorten it", maxHalf)
		}
		return halves[1], halves[2], nil
	}
	if spec.Handler != "" {
		err = fmt.Errorf("spec.handler is %.200q, but must be MODULE.FUNCTION with one dot, such as hello.handler for the function handler in hello.py", spec.Handler)
	}
	return "", "", err
}

// Timeout returns how long a call may take.
func Timeout(spec *functions.FunctionSpec) (time.Duration, error) {
	if spec.Timeout == "" {
		return defaultTimeout, nil
	}
	seconds, err := strconv.ParseFloat(spec.Timeout, 64)
	if err != nil || !(seconds >= 0.001 && seconds <= MaxTimeout.Seconds()) {
		return 0, fmt.Errorf(`spec.timeout is %.200q, but must be a number of seconds above 0 and up to %.0f, such as "180"`, spec.Timeout, MaxTimeout.Seconds())
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// Source returns where the source is. It does not compare the checksum: a build does, and says so
// in the status.
func Source(spec *functions.FunctionSpec) (source build.Source, err error) {
	content := spec.Content()
	source.Checksum = strings.ToLower(strings.TrimSpace(spec.Checksum))
	source.Archive = map[string]build.Archive{functions.ContentZip: build.Zip, functions.ContentTar: build.Tar}[content.Archive]
	switch {
	case (source.Checksum != "" || content.Base == functions.ContentUpload) && !build.IsChecksum(source.Checksum):
		return source, fmt.Errorf("spec.checksum is %.200q, but must be sha256: and 64 hex digits, as `sha256sum` prints them", spec.Checksum)
	case content.Base == functions.ContentUpload:
	case spec.Function == "":
		return source, errors.New("spec.function is empty: give the source, or an image in spec.deployment")
	case content.Base == functions.ContentURL:
		source.URL = strings.TrimSpace(spec.Function)
		if address, err := url.Parse(source.URL); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return source, errors.New("spec.function must be an http or https URL, as spec.function-content-type says")
		}
	case content.Base == functions.ContentBase64:
		// YAML folds long lines into spaces.
		if source.Inline, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(spec.Function), "")); err != nil {
			return source, fmt.Errorf("spec.function must be base64, as spec.function-content-type says: %w", err)
		}
	default:
		source.Inline = []byte(spec.Function)
	}
	return source, nil
}

// Deployment returns the spec's part of a Deployment, which is empty if there is none.
func Deployment(spec *functions.FunctionSpec) (*appsv1.Deployment, error) {
	deployment, _, err := decode[appsv1.Deployment]("spec.deployment", spec.Deployment)
	return deployment, err
}

// Image returns the image of a function that is not built, and is otherwise empty.
func Image(spec *functions.FunctionSpec) string {
	if deployment, _ := Deployment(spec); len(deployment.Spec.Template.Spec.Containers) > 0 {
		return deployment.Spec.Template.Spec.Containers[0].Image
	}
	return ""
}

// decode is lenient, as Kubeless's kinds have no schema: an unknown field is a warning.
func decode[T any](path string, raw *runtime.RawExtension) (value *T, warnings []string, err error) {
	if value = new(T); raw == nil || len(raw.Raw) == 0 {
		return value, nil, nil
	}
	var plain any
	_ = json.UnmarshalCaseSensitivePreserveInts(raw.Raw, &plain) // the next step says what is wrong
	if err := quantity.CheckPod(plain); err != nil {
		return value, nil, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	unknown, err := json.UnmarshalStrict(raw.Raw, value, json.DisallowUnknownFields)
	if err != nil {
		return value, nil, fmt.Errorf("%s cannot be read: %w", path, err)
	}
	for _, fault := range unknown {
		warnings = append(warnings, fmt.Sprintf("%s has an %v, which is ignored", path, fault))
	}
	return value, warnings, nil
}
