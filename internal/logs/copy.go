package logs

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"time"
	"unicode/utf8"
)

const (
	// MaxLine is the most text in one Line, in bytes.
	MaxLine = 16 << 10
	// batchSize is how much is gathered for one write while more output is at hand.
	batchSize = 32 << 10
)

// Source says whose output a stream is.
type Source struct {
	Namespace string
	// Service is the name of the revision's configuration.
	Service                       string
	Revision, Instance, Container string
	// Restart is how many runs of the container came before this one.
	Restart int
}

// Line is one line of output, as it is stored and served.
type Line struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Service   string    `json:"service"`
	Revision  string    `json:"revision"`
	Instance  string    `json:"instance"`
	Container string    `json:"container"`
	Restart   int       `json:"restart,omitempty"`
	// Stream is stdout or stderr, or rouse for what the platform has to say of the container.
	Stream string `json:"stream"`
	// Text has no line ending. Bytes that are not UTF-8 are replaced.
	Text string `json:"text"`
	// Partial says that the stream's next Line continues this one, which was too long.
	Partial bool `json:"partial,omitempty"`
}

// valid must hold before the names become a path.
func (src Source) valid() bool {
	return validName.MatchString(src.Namespace) && validName.MatchString(src.Service)
}

func (src Source) line(stream string) Line {
	return Line{Namespace: src.Namespace, Service: src.Service, Revision: src.Revision, Instance: src.Instance, Container: src.Container, Restart: src.Restart, Stream: stream}
}

// Copy stores what r yields until it ends or fails. Lines over MaxLine are split. It keeps reading
// when nothing can be stored, so that the program never blocks on its output, and it touches the
// disk only once there is a line.
func (s *Store) Copy(src Source, stream string, r io.Reader) {
	if !src.valid() {
		slog.Warn("dropping output that belongs to no valid service", "namespace", src.Namespace, "service", src.Service)
		_, _ = io.Copy(io.Discard, r)
		return
	}
	line := src.line(stream)
	var batch bytes.Buffer
	encoder := json.NewEncoder(&batch)
	encoder.SetEscapeHTML(false)
	flush := func() {
		if batch.Len() > 0 {
			s.append(key{src.Namespace, src.Service}, batch.Bytes())
			batch.Reset()
		}
	}

	buf := make([]byte, MaxLine+len("\r\n"))
	for filled, ended := 0, false; !ended; {
		n, err := r.Read(buf[filled:])
		ended = err != nil
		line.Time = time.Now().UTC()
		rest := buf[:filled+n]
		for {
			text, after, ok := cutLine(rest, ended)
			if !ok {
				break
			}
			line.Partial = len(after) > 0 && len(text)+len(after) == len(rest) // no line ending was taken off
			line.Text, rest = string(text), after
			_ = encoder.Encode(&line) // strings and the present time always encode
			if batch.Len() >= batchSize {
				flush()
			}
		}
		flush()
		filled = copy(buf, rest)
	}
}

// Append stores one line that was written at an earlier time, to a stream that is not known.
func (s *Store) Append(src Source, written time.Time, text string) {
	whole := src.line("stdout")
	whole.Time, whole.Text = written.UTC(), text
	line, err := json.Marshal(whole)
	if err == nil && src.valid() {
		s.append(key{src.Namespace, src.Service}, append(line, '\n'))
	}
}

// cutLine takes the first line off data, unless more must be read to know where it ends.
func cutLine(data []byte, ended bool) (text, rest []byte, ok bool) {
	text, rest, whole := bytes.Cut(data, []byte("\n"))
	text = bytes.TrimSuffix(text, []byte("\r"))
	if len(text) <= MaxLine {
		return text, rest, whole || ended && len(data) > 0
	}
	cut := MaxLine
	for cut > MaxLine-utf8.UTFMax && !utf8.RuneStart(data[cut]) {
		cut--
	}
	return data[:cut], data[cut:], true
}
