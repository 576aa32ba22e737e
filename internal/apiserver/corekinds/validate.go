package corekinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// nameIsPathSegment allows any name that fits in a URL, such as system:discovery with its colon.
func nameIsPathSegment(name string, _ bool) []string { return content.IsPathSegmentName(name) }

// invalid turns the complaints of one of the library's checks into field errors.
func invalid(path *field.Path, value any, complaints []string) (errs field.ErrorList) {
	for _, c := range complaints {
		errs = append(errs, field.Invalid(path, value, c))
	}
	return errs
}

func oneOf[S ~string](path *field.Path, value S, allowed ...S) field.ErrorList {
	if slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, value, allowed)}
}
