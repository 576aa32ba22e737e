// Package builder is what runs in a cluster's Pods: a build, and the fetching of its code. Job and
// Result are its contract with the controller.
package builder

import (
	"errors"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
)

// MaxResult bounds a result, which ends up in a Function's status.
const MaxResult = 128 << 10

// A Job is a request, and links to all that its build may read and write.
type Job struct {
	Request build.Request
	// Runtime is the name of the request's, which that does not marshal.
	Runtime string
	// Source is empty unless the store has it. Installs need not exist.
	Source, Installs store.Link
	// Made is where the build hands in. The result comes last.
	Made struct{ Source, Installs, Artifact, Result store.Link }
}

// A Result has an artifact, whose name is for the controller to give, or else a failure.
type Result struct {
	Artifact *build.Artifact `json:",omitempty"`
	Failure  *Failure        `json:",omitempty"`
	// Installs says that new ones were handed in, as they also are if a later step fails.
	Installs bool `json:",omitempty"`
}

// A Failure is an error that keeps its kind in JSON.
type Failure struct {
	Message string
	Place   bool `json:",omitempty"`
	// Step and Output are those of a build.ToolError.
	Step, Output string               `json:",omitempty"`
	Checksum     *build.ChecksumError `json:",omitempty"`
}

func failure(err error) *Failure {
	if tool, ok := errors.AsType[*build.ToolError](err); ok {
		return &Failure{Message: tool.Err.Error(), Step: tool.Step, Output: tool.Output}
	}
	f := &Failure{Message: err.Error(), Place: errors.As(err, new(build.PlaceError)) || errors.As(err, new(store.AwayError))}
	if wrong, ok := errors.AsType[build.ChecksumError](err); ok {
		f.Checksum = &wrong
	}
	return f
}

// Err returns the error as the build had it.
func (f *Failure) Err() error {
	switch {
	case f.Step != "":
		return &build.ToolError{Step: f.Step, Err: errors.New(f.Message), Output: f.Output}
	case f.Place:
		return build.PlaceError{Err: errors.New(f.Message)}
	case f.Checksum != nil:
		return worded{f.Message, *f.Checksum}
	}
	return errors.New(f.Message)
}

type worded struct {
	message string
	cause   error
}

func (w worded) Error() string { return w.message }
func (w worded) Unwrap() error { return w.cause }
