package backend

import (
	"context"
	"errors"
	"io"
	"net"
)

// FunctionUser is the number of the user that functions are built and run as, and of its group. It is Kubeless's.
const FunctionUser = 1000

// ErrNoStart is in the error of a command that has not run.
var ErrNoStart = errors.New("cannot start")

// A Workshop runs the steps of one build, in the isolation that instances have. It is opened on two
// folders of the host, which its commands may change: the code, and the tools' cache.
type Workshop interface {
	// Run runs a command in the code's folder, and returns when nothing of it is left. Beside env and
	// the function's own variables it gets those of WorkshopEnv. Both of its streams go to output, one write
	// at a time. The error of a command that fails continues a sentence about it: "exited with code 1".
	Run(ctx context.Context, args, env []string, output io.Writer) error
	// DialContext connects as an instance would.
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
	Close()
}

// WorkshopEnv returns the variables that lead a command to the workshop's two folders, and to two more
// that it may write in. The paths are as the command sees them.
func WorkshopEnv(code, cache, home, tmp string) []string {
	return []string{"KUBELESS_INSTALL_VOLUME=" + code, "ROUSE_CACHE=" + cache, "HOME=" + home, "TMPDIR=" + tmp}
}
