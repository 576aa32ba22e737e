package pods

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/logs"
)

// stampFormat is RFC 3339 with a fixed width.
const stampFormat = "2006-01-02T15:04:05.000000000Z07:00 "

var errEnough = errors.New("the limit of bytes is reached")

// A Log is the output of one run of a container.
type Log struct {
	store      *logs.Store
	query      logs.Query
	timestamps bool
	limit      int64
}

// Log finds the run that the options name. Its errors are API statuses.
func (v *View) Log(namespace, name string, options *corev1.PodLogOptions) (*Log, error) {
	s := v.find(namespace, name)
	if s == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("pods"), name)
	}
	index, err := s.indexOf(options.Container)
	if err != nil {
		return nil, err
	}
	c, source := s.containers[index], s.logSource(index)
	switch {
	case options.Previous && c.last.Terminated == nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("container %q in pod %q has no previous run", source.Container, name))
	case c.ended == nil:
		reason := s.containerStatus(index).State.Waiting.Reason
		return nil, apierrors.NewBadRequest(fmt.Sprintf("container %q in pod %q is waiting to start: %s", source.Container, name, reason))
	case options.Previous && c.state.Waiting == nil: // between two runs, the latest is also the previous
		source.Restart--
	}
	l := &Log{store: v.logs, timestamps: options.Timestamps, limit: math.MaxInt64, query: logs.Query{
		Namespace: namespace, Service: source.Service, Instance: name, Container: source.Container, Restart: &source.Restart,
		Follow: options.Follow && !options.Previous, Until: c.ended,
	}}
	if options.SinceTime != nil {
		l.query.Since = options.SinceTime.Time
	}
	if options.SinceSeconds != nil {
		l.query.Since = time.Now().Add(-time.Duration(min(*options.SinceSeconds, math.MaxInt32)) * time.Second)
	}
	if options.TailLines != nil {
		l.query.Tail = new(int(*options.TailLines))
	}
	if options.LimitBytes != nil {
		l.limit = *options.LimitBytes
	}
	return l, nil
}

// indexOf takes no name to mean the serving container.
func (s *snapshot) indexOf(name string) (int, error) {
	if name == "" {
		name = s.pod.Revision.Spec.ServingContainer().Name
	}
	var names []string
	for i := range s.containers {
		names = append(names, s.spec(i).Name)
	}
	if index := slices.Index(names, name); index >= 0 {
		return index, nil
	}
	return 0, apierrors.NewBadRequest(fmt.Sprintf("pod %q has no container %q: choose one of %s", s.pod.Name, name, strings.Join(names, ", ")))
}

// Copy writes the log as text. If it follows, it calls flush before each wait, and returns when the
// run has ended.
func (l *Log) Copy(ctx context.Context, w io.Writer, flush func()) error {
	left, continued := l.limit, false
	err := l.store.Read(ctx, l.query, func(line logs.Line) error {
		text := line.Text
		if l.timestamps && !continued {
			text = line.Time.Format(stampFormat) + text
		}
		if continued = line.Partial; !continued {
			text += "\n"
		}
		n, err := io.WriteString(w, text[:min(int64(len(text)), left)])
		if left -= int64(n); err == nil && left == 0 {
			return errEnough
		}
		return err
	}, flush)
	if errors.Is(err, errEnough) || errors.Is(err, logs.ErrNoLogs) {
		return nil
	}
	return err
}
