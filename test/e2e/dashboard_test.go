//go:build linux

package e2e

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const (
	markup = `<img src=x onerror="window.hacked=1"><b>bold</b>`
	// moody fails for as long as its Secret says so.
	moody = "import os\ndef handler(event, context):\n    if open('/mood/is').read() == 'bad':\n        raise Exception('the ledger is locked')\n    return 'booked'\n"
)

// These tests are not parallel. Chromium drops its connections whenever a link gets an address, as each new instance's does.

func TestTheDashboardShowsAWakeMovesTrafficAndFollowsLogs(t *testing.T) {
	u := newUser(t)
	b := u.openBrowser(u.dashboard())
	b.shows("empty-services", "Nothing runs in "+u.namespace)
	b.holds(`!location.href.includes('token')`)
	for page, text := range map[string]string{"Builds": "No builds", "Triggers": "No triggers", "Dead letters": "No dead letters"} {
		b.click(page)
		b.shows("empty-"+strings.ToLower(strings.Fields(page)[0]), text)
	}

	version := func(target string) string {
		return ksvc("shop", "{"+drowsy+", spec: {containerConcurrency: 2, containers: [{image: APP, env: [{name: TARGET, value: "+target+"}]}]}}")
	}
	u.apply(version("Old"))
	u.apply(version("New"))
	u.run("kubectl", "annotate", "ksvc", "shop", "note="+markup)
	b.click("Services")
	b.click("shop")
	b.shows("asleep", "shop "+either("Prepared", "Cold"), "It sleeps until a request comes.", "1 → 0 No request has come for 6s.")
	equal(t, "the answer", u.get("shop", "/"), "Hello New!\n")
	b.sees("shop Running", "0 → 1 A request came while it was asleep.")
	contains(t, u.run("rouse", "describe", "shop"), "A request came while it was asleep.", "1 to 0")
	load := u.startLoad(4, u.url("shop", "/work?ms=50"))
	b.holds(`[...document.querySelectorAll('.chart')].length === 5 && /requests [1-9]\d/.test(document.body.innerText)`)
	b.shows("busy", "Requests were waiting, as every instance was busy.")
	load.finish()

	b.click("Revisions")
	b.fill("Share of shop-00001", "30")
	b.shows("split-wrong", "The shares add up to 130")
	b.fill("Share of @latest", "70")
	b.click("Save the split")
	b.shows("split", "The split is saved.", "shop-00002 70%", "shop-00001 30%")
	b.click("Roll back: shop-00001")
	b.shows("rollback", "All requests go to shop-00001")
	b.do(chromedp.KeyEvent(kb.Tab + kb.Enter))
	b.sees("shop-00001 100%")
	equal(t, "the answer after the rollback", u.get("shop", "/"), "Hello Old!\n")

	b.click("Logs")
	b.sees("started shop-00001")
	u.get("shop", "/log?text="+url.QueryEscape(markup))
	b.shows("logs", markup)
	b.do(chromedp.KeyEvent("/"))
	b.holds(`document.activeElement.ariaLabel === 'Search the logs'`)
	b.fill("Search the logs", "<B>")
	b.seesNo("started shop")
	b.shows("logs-searched", markup)
	contains(t, u.run("rouse", "logs", "shop", "--search", "BOLD", "-o", "json"), `"namespace":"`+u.namespace+`","service":"shop","revision":"shop-00001"`)
	b.holds(`!window.hacked && !document.querySelector('main img')`)
	b.click("Details")
	b.shows("details", markup, "RoutesReady")
	b.holds(`!window.hacked && !document.querySelector('main img')`)
}

func TestTheDashboardShowsFailuresAndReplaysADeadLetter(t *testing.T) {
	u := pythonUser(t)
	u.run("rouse", "secret", "set", "mood", "is=bad")
	u.apply(annotated(functionOf("ledger", "python", moody,
		"deployment: {spec: {template: {spec: {containers: [{volumeMounts: [{name: m, mountPath: /mood}]}], volumes: [{name: m, secret: {secretName: mood}}]}}}}"), "rouse.dev/async: 'true', rouse.dev/async-retry: '0'") +
		cronJobTrigger("nightly", "function-name: ledger, schedule: '0 3 29 2 *'"))
	u.apply(cronJobTrigger("orphan", "function-name: absent, schedule: '@hourly'"), "--wait=false")
	u.fails(functionOf("typo", "python", "def handler(event, context)\n    return 1\n"), "rouse", "apply", "-f", "-")
	u.fails(ksvc("crash", "{spec: {containers: [{image: APP, args: [exit]}]}}"), "rouse", "apply", "-f", "-")
	res, _ := u.post(u.url("ledger", "/book"), markup, "Prefer", "respond-async")
	equal(t, "the status", res.StatusCode, http.StatusAccepted)
	u.untilCall("ledger", res.Header.Get("Location"), "failed")

	b := u.openBrowser(u.dashboard())
	b.shows("failing-services", "Failing2", "no database")
	b.click("crash")
	b.shows("failing-service", "crash Failing", "no database")
	b.click("Revisions")
	b.shows("failing-revisions", "No revision takes requests yet.")
	b.click("Builds")
	b.shows("failing-builds", "Failed", "Built")
	b.click("typo")
	b.shows("failing-build", "SyntaxError")
	b.click("Triggers")
	b.shows("failing-triggers", "0 3 29 2 *", "Failing")
	b.visit("services/" + u.namespace + "/absent")
	b.shows("missing", "There is no such service")

	b.click("Dead letters")
	b.click("View letter 1")
	b.shows("letter", "POST /book", markup)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.click("Replay letter 1")
	b.shows("failing-letters", "Letter 1 stays.", "answered 500")
	u.run("rouse", "secret", "set", "mood", "is=good")
	u.run("rouse", "restart", "ledger")
	b.click("Replay letter 1")
	b.sees("Letter 1 was delivered.", "No dead letters")
	u.untilCall("ledger", res.Header.Get("Location"), "succeeded")
	contains(t, u.run("rouse", "describe", "cronjobtrigger/nightly"), "none since the server started")
	if described := u.run("rouse", "describe", "ledger"); !onCluster && !regexp.MustCompile(`running +1/1 +3 +2 `).MatchString(described) { // a cluster's counts lag
		t.Errorf("three requests and two errors are not in\n%s", described)
	}
}
