//go:build linux && !cluster

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
)

func (u *user) listedLetters() []eventingv1.DeadLetter {
	u.t.Helper()
	var page eventingv1.DeadLetterPage
	u.must(json.Unmarshal([]byte(u.run("rouse", "deadletters", "list", "--trigger", "cronjob/tick", "-o", "json")), &page))
	return page.Items
}

func TestCommandsTakeATickFromItsFailureToItsReplay(t *testing.T) {
	u, c := eventUser(t)
	c.setJudge(func(received) bool { return false })
	// The trigger comes before its function, as it may in a user's file.
	yearly := "apiVersion: kubeless.io/v1beta1\nkind: CronJobTrigger\nmetadata: {name: yearly}\nspec: {function-name: report, schedule: '@yearly'}\n---\n"
	contains(t, u.apply(yearly+c.forwarder("report", "1")), "cronjobtrigger/yearly is ready")
	u.run("rouse", "trigger", "cronjob", "create", "tick", "--function", "report", "--schedule", "* * * * * *",
		"--payload", `{"it's": 1}`, "--retry", "1", "--backoff", "10ms")
	u.until("three ticks are dead letters", func() bool { return len(u.listedLetters()) >= 3 })
	u.run("rouse", "trigger", "cronjob", "update", "tick", "--schedule", "@yearly")
	u.until("the last tick has failed", func() bool {
		return strings.Contains(strings.Join(strings.Fields(u.run("rouse", "trigger", "list")), " "), "cronjobtrigger/tick @yearly function/report True 0 ")
	})
	u.until("the function's description has the failure", func() bool { return strings.Contains(u.run("rouse", "describe", "report"), "told to fail") })

	letters := u.listedLetters()
	first, second := fmt.Sprint(letters[0].ID), fmt.Sprint(letters[1].ID)
	equal(t, "attempts", letters[0].Attempts, 2)
	contains(t, u.run("rouse", "deadletters", "list"), "cronjobtrigger/tick", letters[0].EventID, "500")
	contains(t, u.run("rouse", "deadletters", "show", first), "POST /", "application/json", `{"it's":1}`)
	equal(t, "the body", u.run("rouse", "deadletters", "show", first, "--body"), `{"it's":1}`)
	contains(t, u.fails("", "rouse", "deadletters", "replay", "--all"), first+" failed: ", second+" failed: ")

	c.setJudge(nil)
	equal(t, "the outcomes", u.run("rouse", "deadletters", "replay", second, first), first+" delivered\n"+second+" delivered\n")
	if !slices.ContainsFunc(c.all(), func(call received) bool {
		return call.Headers["event-id"] == letters[0].EventID && call.Body == `{"it's":1}`
	}) {
		t.Errorf("the calls are %+v", c.all())
	}
	equal(t, "the oldest letter", u.listedLetters()[0].ID, letters[2].ID)
	u.run("rouse", "trigger", "cronjob", "delete", "tick")
	u.run("rouse", "deadletters", "purge", "--trigger", "cronjobtrigger/tick")
	equal(t, "letters", len(u.listedLetters()), 0)

	url := strings.TrimSpace(u.run("rouse", "trigger", "http", "create", "web", "--function-name", "report", "--path", "v1"))
	contains(t, url, "http://web."+u.host("report"))
	_, body := u.ask(url)
	equal(t, "the answer", body, "1")

	u.run("rouse", "secret", "set", "users", "auth=ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=")
	u.until("the command warns of the function's own URL", func() bool {
		output, err := u.try("", "rouse", "trigger", "http", "update", "web", "--basic-auth-secret", "users")
		return err == nil && strings.Contains(output, "asks for no password")
	})

	u.run("rouse", "delete", "report")
	u.until("the triggers have gone with their function", func() bool { return u.run("rouse", "trigger", "list") == "" })
}
