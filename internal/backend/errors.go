package backend

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// The reasons for a container that cannot start. They are Kubernetes's.
const (
	ReasonImage  = "ErrImagePull"
	ReasonConfig = "CreateContainerConfigError"
	ReasonCreate = "CreateContainerError"
)

// Hopeless takes the kubelet's reason for a container to wait. It returns the one of those above that this
// comes to, or "" if time alone is likely to mend it.
func Hopeless(waiting string) string {
	switch waiting {
	case ReasonImage, "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
		return ReasonImage
	case ReasonConfig:
		return ReasonConfig
	case ReasonCreate, "RunContainerError":
		return ReasonCreate
	}
	return ""
}

// MaxLastWords bounds what a State's message quotes of a program's output, in bytes.
const MaxLastWords = 1024

// A StartError is a failure to start, with the reason that Kubernetes has for it.
type StartError struct {
	Reason string
	Err    error
}

func (e StartError) Error() string { return e.Err.Error() }

// ConfigError is the failure of something that a spec refers to.
func ConfigError(err error) error { return StartError{ReasonConfig, err} }

// ImageError is the failure to get an image.
func ImageError(err error) error { return StartError{ReasonImage, err} }

// CannotStart returns the state for a failure to start, which may hold a StartError.
func CannotStart(err error) State {
	failure := StartError{ReasonCreate, err}
	errors.As(err, &failure)
	return State{Phase: Failed, Reason: failure.Reason, Message: "The container cannot start: " + failure.Error() + "."}
}

// Overdue returns what a state that is not Ready becomes at the progress deadline. If the state gives
// no cause, the user is told to read what evidence names.
func (s State) Overdue(deadline time.Duration, evidence string) State {
	if s.Phase == Failed {
		return s
	}
	cause := cmp.Or(s.Message, "Read "+evidence+", or raise the annotation serving.knative.dev/progress-deadline.")
	return State{Phase: Failed, Reason: "ProgressDeadlineExceeded", Message: fmt.Sprintf("Not ready after %v. %s", deadline, cause), Endpoint: s.Endpoint}
}

// Backoff is the wait after a number of failures in a row. It doubles from 100 ms up to longest.
func Backoff(failures int, longest time.Duration) time.Duration {
	if failures == 0 {
		return 0
	}
	return min(100*time.Millisecond<<min(failures-1, 16), longest)
}
