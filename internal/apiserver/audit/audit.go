// Package audit records who did what in the embedded API, as JSON lines of Kubernetes's audit events.
// No record holds the body of a request or of a response.
package audit

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/apimachinery/pkg/runtime"
	events "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/audit"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

const (
	fileMiB, olderFiles = 20, 9
	// longestText and mostAddresses bound what a client can put into a record.
	longestText, mostAddresses = 512, 4
)

// A Log is both the policy and the backend of auditing.
type Log struct {
	own     string
	file    *lumberjack.Logger
	encoder runtime.Encoder
	// These keep those who have no credentials, or no rights, from pushing the record of others out of the files.
	strangers, refusals *rate.Limiter
	complain            rate.Sometimes

	mu     sync.Mutex
	closed bool
}

// New returns a log in dir, which leaves out the requests of the user own.
func New(dir, own string) *Log {
	return &Log{
		own:       own,
		file:      &lumberjack.Logger{Filename: filepath.Join(dir, "audit.log"), MaxSize: fileMiB, MaxBackups: olderFiles},
		encoder:   audit.Codecs.LegacyCodec(auditv1.SchemeGroupVersion),
		strangers: rate.NewLimiter(rate.Every(10*time.Second), 100),
		refusals:  rate.NewLimiter(rate.Every(time.Second), 1000),
		complain:  rate.Sometimes{Interval: time.Hour},
	}
}

// EvaluatePolicyRule runs before a request, when its outcome is not known.
func (l *Log) EvaluatePolicyRule(a authorizer.Attributes) audit.RequestAuditConfig {
	if who := a.GetUser(); who != nil && who.GetName() == l.own {
		return audit.RequestAuditConfig{Level: events.LevelNone}
	}
	return audit.RequestAuditConfig{Level: events.LevelMetadata, OmitStages: []events.Stage{events.StageRequestReceived}}
}

// ProcessEvents never fails a request: a full disk must not keep its operator from deleting things.
func (l *Log) ProcessEvents(all ...*events.Event) bool {
	for _, e := range all {
		if !l.matters(e) {
			continue
		}
		if err := l.write(trimmed(e)); err != nil {
			l.complain.Do(func() { slog.Warn("cannot write the audit log", "error", err) })
		}
	}
	return true
}

func (l *Log) matters(e *events.Event) bool {
	switch allowed := e.Annotations["authorization.k8s.io/decision"] == "allow"; {
	case e.User.Username == "":
		return l.strangers.Allow()
	case !allowed:
		return l.refusals.Allow()
	case e.ObjectRef == nil || strings.HasPrefix(e.ObjectRef.Resource, "selfsubject"):
		return false
	case e.Verb != "get" && e.Verb != "list" && e.Verb != "watch":
		return true
	}
	about := e.ObjectRef
	// A dashboard asks for these every few seconds, and none has a body or a line of a user's.
	figures := about.Resource == "runtimes" || about.Resource == "summaries" || about.Resource == "deliveries" ||
		about.Subresource == "activity" || about.Resource == "deadletters" && e.Verb == "list"
	return about.Resource == "secrets" || about.Subresource == "log" || about.APIGroup == "rouse.dev" && !figures
}

func trimmed(e *events.Event) *events.Event {
	e = e.DeepCopy()
	if about := e.ObjectRef; about != nil && about.Subresource == "proxy" { // the query is the function's, and may hold a password
		e.RequestURI, _, _ = strings.Cut(e.RequestURI, "?")
	}
	texts := []*string{&e.RequestURI, &e.UserAgent, &e.Verb, (*string)(&e.AuditID)}
	if about := e.ObjectRef; about != nil {
		texts = append(texts, &about.Resource, &about.Namespace, &about.Name, &about.APIGroup, &about.APIVersion, &about.Subresource,
			&about.ResourceVersion, (*string)(&about.UID))
	}
	if e.ImpersonatedUser != nil {
		texts = append(texts, &e.ImpersonatedUser.Username)
	}
	for _, text := range texts {
		*text = fmt.Sprintf("%.*s", longestText, *text)
	}
	if status := e.ResponseStatus; status != nil { // a refusal may quote the value that it refuses
		status.Message, status.Details = "", nil
	}
	// The last is the connection's own. Those before it are what the client's headers claim.
	e.SourceIPs = e.SourceIPs[max(len(e.SourceIPs)-mostAddresses, 0):]
	return e
}

func (l *Log) write(e *events.Event) error {
	line, err := runtime.Encode(l.encoder, e)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && !l.closed { // or the file would be opened again
		_, err = l.file.Write(line)
	}
	return err
}

// Run has nothing to start: the file is opened by the first record.
func (*Log) Run(<-chan struct{}) error { return nil }

// Shutdown closes the file.
func (l *Log) Shutdown() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	_ = l.file.Close()
}

func (*Log) String() string { return "file" }
