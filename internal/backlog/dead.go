package backlog

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/event"
)

const (
	deadKind     = "dead"
	letterHeader = "Rouse-Letter"
	// MaxDeadBytes bounds a namespace's dead letters.
	MaxDeadBytes = 1 << 30
)

// A Letter is an event that could not be delivered. Its JSON is stored.
type Letter struct {
	ID    uint64       `json:"-"`
	Time  time.Time    `json:"-"`
	Event *event.Event `json:"-"`

	// Trigger is KIND/NAME, and Feed tells its targets apart.
	Trigger     string `json:"trigger"`
	Feed        string `json:"feed"`
	Target      string `json:"target"`
	Attempts    int    `json:"attempts"`
	Error       string `json:"error"`
	Size        int    `json:"size"`
	BodyOmitted bool   `json:"bodyOmitted,omitempty"`
}

// DeadLetters are those of one namespace. They stay until they are deleted.
type DeadLetters struct {
	store  *Store
	stream stream
}

// DeadLetters names a namespace's by its UID, so that a later one of the same name gets none of them.
func (s *Store) DeadLetters(namespaceUID string) DeadLetters {
	return DeadLetters{s, stream{deadKind, namespaceUID, jetstream.StreamConfig{Discard: jetstream.DiscardNew, MaxBytes: MaxDeadBytes}}}
}

// subject is that of a trigger's letters, or of all for "".
func (d DeadLetters) subject(trigger string) string {
	if trigger == "" {
		return d.stream.subject(">")
	}
	return d.stream.subject(base64.RawURLEncoding.EncodeToString([]byte(strings.ToLower(trigger))))
}

// Add keeps a letter without its body if the server would not take it whole.
func (d DeadLetters) Add(ctx context.Context, letter Letter) error {
	put := func(e *event.Event) error {
		summary, _ := json.Marshal(letter)
		return d.store.do(ctx, func(ctx context.Context, js *session) error {
			return js.publish(ctx, d.stream, &nats.Msg{Subject: d.subject(letter.Trigger), Header: nats.Header{letterHeader: {string(summary)}}, Data: e.Encode()})
		})
	}
	letter.Size = len(letter.Event.Body)
	err := put(letter.Event)
	if errors.Is(err, ErrTooLarge) {
		bare := *letter.Event
		bare.Body, letter.BodyOmitted = nil, true
		err = put(&bare)
	}
	return err
}

func readLetter(message *jetstream.RawStreamMsg, err error) (*Letter, error) {
	if err != nil {
		return nil, err
	}
	letter := &Letter{ID: message.Sequence, Time: message.Time}
	letter.Event, err = event.Decode(message.Data)
	return letter, errors.Join(err, json.Unmarshal([]byte(message.Header.Get(letterHeader)), letter))
}

// Get returns a letter, or ErrNotFound.
func (d DeadLetters) Get(ctx context.Context, id uint64) (letter *Letter, err error) {
	err = d.store.in(ctx, d.stream.name(), func(ctx context.Context, from jetstream.Stream) error {
		letter, err = readLetter(from.GetMsg(ctx, id))
		return err
	})
	return letter, err
}

// List returns the first letters after an ID, of one trigger or of all for "", without their bodies.
func (d DeadLetters) List(ctx context.Context, trigger string, after uint64, most int) (letters []*Letter, err error) {
	err = d.store.in(ctx, d.stream.name(), func(ctx context.Context, from jetstream.Stream) error {
		for len(letters) < most {
			letter, err := readLetter(from.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(d.subject(trigger))))
			if err != nil {
				return err
			}
			letter.Event.Body = nil
			letters, after = append(letters, letter), letter.ID
		}
		return nil
	})
	return letters, unlessMissing(err)
}

// Delete removes a letter, or returns ErrNotFound.
func (d DeadLetters) Delete(ctx context.Context, id uint64) error {
	return d.store.removeIn(ctx, d.stream.name(), func(ctx context.Context, from jetstream.Stream) error {
		if _, err := from.GetMsg(ctx, id); err != nil {
			return err
		}
		return from.DeleteMsg(ctx, id)
	})
}

// Purge removes the letters of one trigger, or all for "".
func (d DeadLetters) Purge(ctx context.Context, trigger string) error {
	return d.store.purge(ctx, d.stream.name(), d.subject(trigger))
}
