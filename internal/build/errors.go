package build

import (
	"errors"
	"fmt"
	"strings"
)

// ErrStopping ends the context of a build that is still wanted, when its controller stops.
var ErrStopping = errors.New("the server is stopping")

// A PlaceError is a failure for which the source is not to blame, and which may soon pass.
type PlaceError struct{ Err error }

func (e PlaceError) Error() string { return e.Err.Error() }

// A ToolError is the failure of a step, with what its tools printed.
type ToolError struct {
	Step   string
	Err    error
	Output string
}

// Summary is the error without the output.
func (e *ToolError) Summary() string { return fmt.Sprintf("%s failed (it %v)", e.Step, e.Err) }

func (e *ToolError) Error() string { return strings.TrimSuffix(e.Summary()+":\n"+e.Output, ":\n") }
