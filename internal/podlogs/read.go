package podlogs

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/logs"
)

// maxBacklog is the most lines that one read takes of what a container has written before it.
const maxBacklog = 10_000

// A cursor is how far a container has been read. The collector's lock guards busy and cancel, and the
// other fields are for whoever has set busy.
type cursor struct {
	busy   bool
	cancel context.CancelFunc // of a read that only followers want

	last     time.Time
	run      int32
	finished string // the ID of a container that has been read to its end
	told     string // and that of the last one whose end has a line
}

type entry struct {
	source logs.Source
	time   time.Time
	text   string
}

// read reports whether it has got to the end of a container that has ended.
func (c *Collector) read(ctx context.Context, pod *corev1.Pod, status *corev1.ContainerStatus, at *cursor, follow bool, take func(entry)) (whole bool) {
	source := logs.Source{
		Namespace: pod.Namespace, Service: pod.Labels[servingv1.ConfigurationLabel], Revision: pod.Labels[servingv1.RevisionLabel],
		Instance: pod.Name, Container: status.Name, Restart: int(status.RestartCount),
	}
	tell := func() {
		if id, reason, message := kube.Ending(pod, status); id != "" && id != at.told {
			at.told = id
			take(entry{source, cmp.Or(at.last, time.Now().UTC()), "rouse: " + reason + ": " + message})
		}
	}
	// For a container that waits to be restarted, the previous run and the present one are the same.
	if status.RestartCount > at.run && status.State.Waiting == nil {
		earlier := source
		earlier.Restart--
		_ = c.copy(ctx, earlier, at, corev1.PodLogOptions{Previous: true}, take) // the kubelet may have removed it
		if status.State.Running != nil {
			tell()
		}
	}
	at.run = status.RestartCount
	if c.copy(ctx, source, at, corev1.PodLogOptions{Follow: follow}, take) != nil || status.State.Running != nil {
		return false
	}
	at.finished = status.ContainerID
	tell()
	return true
}

func (c *Collector) copy(ctx context.Context, source logs.Source, at *cursor, options corev1.PodLogOptions, take func(entry)) error {
	options.Container, options.Timestamps, options.TailLines = source.Container, true, new(int64(maxBacklog))
	known := at.last
	if !known.IsZero() {
		options.SinceTime = new(metav1.NewTime(known)) // the API keeps only its seconds
	}
	stream, err := c.client.CoreV1().Pods(source.Namespace).GetLogs(source.Instance, &options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	var when time.Time
	for lines, continued := bufio.NewReaderSize(stream, logs.MaxLine), false; ; {
		line, more, err := lines.ReadLine()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		text := string(line)
		if !continued {
			var stamp string
			stamp, text, _ = strings.Cut(text, " ")
			when, _ = time.Parse(time.RFC3339Nano, stamp) // what has none is the kubelet's own remark
		}
		continued = more
		if when.After(known) {
			take(entry{source, when, text})
		}
		if when.After(at.last) {
			at.last = when
		}
	}
}
