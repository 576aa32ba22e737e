package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/event"
)

func letterTo(target, trigger, body string) backlog.Letter {
	return backlog.Letter{Trigger: trigger, Target: target, Attempts: 9, Error: "500: \x1b[2Jboom", Event: &event.Event{
		ID: "event-1", Method: "POST", Header: http.Header{"Event-Key": {"k\u202e"}}, Body: []byte(body),
	}}
}

func (u user) buries(target, trigger string, bodies ...string) {
	u.Helper()
	for _, body := range bodies {
		u.must(events.DeadLetters(u.namespace).Add(u.Context(), letterTo(target, trigger, body)))
	}
}

func (u user) hasLetters(flags string, want ...uint64) {
	u.Helper()
	var page eventingv1.DeadLetterPage
	u.must(json.Unmarshal([]byte(u.runs("deadletters list -o json "+flags).stdout.String()), &page))
	var got []uint64
	for _, letter := range page.Items {
		got = append(got, letter.ID)
	}
	if !slices.Equal(got, want) {
		u.Errorf("the letters are %v, want %v", got, want)
	}
}

const nowhere = "http://127.0.0.1:1"

func TestDeadLettersAreListedOverSeveralPages(t *testing.T) {
	u := newUser(t)
	u.runs("deadletters list").prints(`^$`).says(`no dead letters in namespace ` + u.namespace)
	u.runs("deadletters list -o yaml").prints(`^items: \[\]\n$`)
	var all []uint64
	for id := range uint64(205) {
		u.buries(nowhere, "kafkatrigger/orders", "x")
		all = append(all, id+1)
	}
	u.buries(nowhere, "service/hello", "x")
	u.hasLetters("--trigger kafka/orders", all...)
	u.hasLetters("--trigger Function/hello", 206)
	u.runs("deadletters ls --after 199 --limit 2").says(`--after 201\n`).
		prints(`^ID +AGE +TRIGGER +TARGET +EVENT-ID +ATTEMPTS +BYTES +ERROR\n200 +\S+ +kafkatrigger/orders +\S+ +event-1 +9 +1 +500: \\x1b\[2Jboom\n201 .*\n$`)
	u.runs("deadletters list --after 204 --limit 2").says(`^$`)
}

func TestADeadLetterIsShownSafelyOrExactly(t *testing.T) {
	u := newUser(t)
	const body = "é \x1b]0;title\a\r\n\xff\x00\u009b"
	letter := letterTo(nowhere, "service/hello", body)
	letter.Event.Path = "/?a=b"
	u.must(events.DeadLetters(u.namespace).Add(t.Context(), letter))
	u.runs("deadletters show 1").prints(`Trigger: +service/hello`, `Attempts: +9`,
		`\nPOST /\?a=b\nEvent-Key: k\\u202e\n\né \\x1b\]0;title\\a\\r\n\\xff\\x00\\u009b\n$`).omits("\x1b")
	if got := u.runs("deadletters show 1 --body").stdout.String(); got != body {
		t.Errorf("the body is %q", got)
	}
	u.runs("deadletters show 1 -o yaml").prints(`method: POST`)
	u.fails("deadletters show 2").says(`no dead letter 2`)

	bare := letterTo(nowhere, "cronjobtrigger/tick", "")
	bare.BodyOmitted = true
	u.must(events.DeadLetters(u.namespace).Add(t.Context(), bare))
	u.fails("deadletters show 2 --body").says(`too large to keep`)
}

func TestReplayGoesOldestFirstAndEndsDespiteNewLetters(t *testing.T) {
	u := newUser(t)
	var mu sync.Mutex
	var calls []string
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, string(body))
		letters := events.DeadLetters(u.namespace)
		var err error
		switch string(body) {
		case "poison":
			http.Error(w, "still \x1b[2Jbad", http.StatusInternalServerError)
		case "breeds":
			err = letters.Add(r.Context(), letterTo("http://"+r.Host, "trigger/a", "breeds"))
		case "purges":
			err = letters.Delete(r.Context(), 4)
		}
		if err != nil {
			t.Error(err)
		}
	}))
	defer target.Close()
	u.buries(target.URL, "trigger/a", "poison", "breeds", "purges", "purged")
	u.buries(target.URL, "trigger/b", "first", "second")

	u.fails("deadletters replay --trigger trigger/a").prints(`^1 failed: .*500.*\n2 delivered\n3 delivered\n4 gone\n$`).
		says(`Replaying 4 dead letters in namespace `+u.namespace+` on https://`, `1 of 4 replays failed`).omits("\x1b")
	u.hasLetters("", 1, 5, 6, 7)
	u.runs("deadletters replay 6 5 6").prints(`^5 delivered\n6 delivered\n$`)
	u.fails("deadletters replay 5").prints(`^5 failed: .*no dead letter 5`)
	u.runs("deadletters replay --trigger trigger/b").says(`no dead letters of trigger/b`)
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(calls, []string{"poison", "breeds", "purges", "first", "second"}) {
		t.Errorf("the calls are %q", calls)
	}
}

func TestPurgeTakesOnlyWhatIsNamed(t *testing.T) {
	u := newUser(t)
	u.buries(nowhere, "trigger/a", "1", "2", "3")
	u.buries(nowhere, "trigger/b", "4", "5")
	for flags, message := range map[string]string{
		"": `IDs, --trigger KIND/NAME, or --all`, "1 --all": `in one way`, "1 --trigger trigger/b": `in one way`,
		"--all --trigger=": `write KIND/NAME`, "--trigger a": `write KIND/NAME`, "1 0": `"0" is no ID`, "1 x": `"x" is no ID`,
	} {
		u.fails("deadletters purge " + flags).says(message)
		u.fails("deadletters replay " + flags).says(message)
	}
	u.runs("deadletters purge --trigger trigger/typo").prints(`^$`).says(`no dead letters of trigger/typo`)
	u.hasLetters("", 1, 2, 3, 4, 5)
	u.fails("deadletters purge 2 9").prints(`^2 purged\n$`).says(`no dead letter 9`)
	u.runs("deadletters purge --all --trigger trigger/a").says(`Purging all dead letters of trigger/a in namespace`)
	u.hasLetters("", 4, 5)
	u.runs("deadletters purge --all")
	u.hasLetters("")
}
