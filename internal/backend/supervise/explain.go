package supervise

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/probe"
)

func (v *supervisor) subject() string {
	if len(v.instance.slots) == 1 {
		return "The program"
	}
	return "The container " + v.slot.spec.Name
}

// explain says why a running program is not ready.
func (v *supervisor) explain(c Program, cause error) string {
	if !errors.Is(cause, probe.ErrNotListening) {
		return fmt.Sprintf("%s runs, but %v: check the probe and the logs.", v.subject(), cause)
	}
	return v.subject() + " " + c.NotListening() + "."
}

// failure says why a run has ended.
func (v *supervisor) failure(o outcome) backend.State {
	var cause string
	switch limit := v.slot.spec.Resources.Limits.Memory(); {
	case o.unhealthy != nil:
		cause = fmt.Sprintf("was stopped because %v: check the probe and the logs", o.unhealthy)
	case o.AtMemoryLimit:
		cause = fmt.Sprintf("was killed at its memory limit of %s: raise the limit", limit)
	case o.OutOfMemory:
		cause = "was killed because " + noMemoryLeft
	case o.OutOfTasks:
		cause = fmt.Sprintf("exited with code %d after it %s: start fewer", o.Code, atTaskLimit)
	case o.Code == 255 && strings.HasPrefix(o.output, "exec ") && strings.HasSuffix(o.output, "no such file or directory"):
		cause = "is in the image, but its interpreter or C library is not: check its #! line, CRLF line ends, and the base image"
	case o.wasReady:
		cause = fmt.Sprintf("keeps exiting, last with code %d: see `rouse logs %s`", o.Code, v.logSource().Service)
	case v.slot.init, !v.serves():
		cause = fmt.Sprintf("exited with code %d: see `rouse logs %s`", o.Code, v.logSource().Service)
	default:
		cause = fmt.Sprintf("exited with code %d before it was ready: it must keep running and serve on $PORT; see `rouse logs %s`", o.Code, v.logSource().Service)
	}
	message := v.subject() + " " + cause + "."
	if lastWords := cmp.Or(o.message, o.output); lastWords != "" {
		message += " Its last output: " + lastWords
	}
	return backend.State{Phase: backend.Failed, Reason: "ExitCode" + strconv.Itoa(o.Code), Message: message}
}

// endMessage is what the Pod says of a run that has ended.
func (v *supervisor) endMessage(o outcome) string {
	if o.Code != 0 && v.slot.spec.TerminationMessagePolicy != corev1.TerminationMessageReadFile {
		return cmp.Or(o.message, o.output)
	}
	return o.message
}

func readable(text []byte) string {
	return strings.ToValidUTF8(string(bytes.TrimSpace(text)), "\uFFFD")
}

// A tail keeps the last bytes written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p[max(0, len(p)-backend.MaxLastWords):]...)
	t.text = slices.Delete(t.text, 0, max(0, len(t.text)-backend.MaxLastWords))
	return len(p), nil
}
