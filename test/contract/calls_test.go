package contract_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

func (s served) checkMethods(t *testing.T) {
	s.send(t, "GET", "/", "").want(t, 200, "text:")
	s.send(t, "GET", "/any/path?and=query", "").want(t, 200, "text:")
	for _, method := range []string{"POST", "PUT", "PATCH", "DELETE"} {
		s.send(t, method, "/", "").want(t, 200, "text:")
		s.send(t, method, "/a/b.c", method).want(t, 200, "text:"+method)
		if !s.NoRequest {
			s.send(t, method, "/a/b.c?q=x+%C3%BC", "request", "X-Note", "a: b").want(t, 200, method+"|/a/b.c|x ü|a: b")
		}
	}
}

func (s served) checkEvent(t *testing.T) {
	s.ask(t, "event", "event-id", "1", "event-type", "a/b", "event-time", "2021-03-04 05:06:07+00:00", "event-namespace", "cli.kubeless.io").
		want(t, 200, "1|a/b|2021-03-04 05:06:07+00:00|cli.kubeless.io")
	s.ask(t, "event").want(t, 200, "|||")
}

func (s served) checkContext(t *testing.T) {
	_, name, _ := strings.Cut(s.Handler, ".")
	want := regexp.MustCompile(`^` + name + `\|180(\.0)?\|` + regexp.QuoteMeta(s.Runtime) + `\|0$`)
	if got := s.ask(t, "context"); !want.MatchString(got.Body) {
		t.Errorf("got %q, want %s", got.Body, want)
	}
	s.ask(t, "env").want(t, 200, "grüß dich")
}

func (s served) checkText(t *testing.T) {
	for _, body := range []string{"one\r\ntwo\n\nthree\n", " żółć 世界 🙂 ", `{"name":"not parsed"}`, strings.Repeat("0123456ü\n", 90_000)} {
		s.ask(t, body).want(t, 200, "text:"+body)
	}
	// The command line and the brokers give this type to anything that is not a JSON object.
	s.ask(t, "a=1&b=%20", "Content-Type", "application/x-www-form-urlencoded").want(t, 200, "text:a=1&b=%20")
}

func (s served) checkJSON(t *testing.T) {
	const body = "{\n\"name\": \"Zoë\"}"
	for _, kind := range []string{"application/json", "application/json; charset=utf-8"} {
		got := s.ask(t, body, "Content-Type", kind)
		// Whether a charset turns parsing off is each language's own rule.
		if !s.ParsesJSON || kind != "application/json" && strings.HasPrefix(got.Body, "text:") {
			got.want(t, 200, "text:"+body)
		} else {
			got.want(t, 200, "json:Zoë")
		}
	}
	// A cron trigger without a payload sends this.
	if got := s.send(t, "GET", "/", "", "Content-Type", "application/json"); got.Status != http.StatusOK {
		t.Errorf("an empty JSON body got %d %q", got.Status, got.Body)
	}
}

func (s served) checkStatus(t *testing.T) {
	got := s.ask(t, "status")
	if got.want(t, 201, "made"); got.Header.Get("X-Made") != "yes" {
		t.Errorf("X-Made is not among %v", got.Header)
	}
	next := s.ask(t, "next")
	if next.want(t, 200, "text:next"); next.Header.Get("X-Made") != "" {
		t.Error("the next call has the header too")
	}
}

// checkHeaderValues lets a server refuse such a value or mend it.
func (s served) checkHeaderValues(t *testing.T) {
	if got := s.ask(t, "header:a: b"); got.Header.Get("X-Made") != "a: b" {
		t.Errorf("got %d with the headers %v", got.Status, got.Header)
	}
	// The low bytes of the last two characters are CR and LF.
	for _, lineBreak := range []string{"\r\n", "\n", "\r", "\u010d\u010a"} {
		got := s.ask(t, "header:a"+lineBreak+"X-Added: yes")
		if got.Header.Get("X-Added") != "" || got.Body != "set" && got.Status != http.StatusInternalServerError {
			t.Errorf("%+q gave %d %q with the headers %v", lineBreak, got.Status, got.Body, got.Header)
		}
	}
}

func (s served) checkThrow(t *testing.T) {
	if got := s.ask(t, "throw"); got.Status != http.StatusInternalServerError {
		t.Errorf("got %d %q, want 500", got.Status, got.Body)
	}
	s.awaitLog(t, "thrown on purpose", 1)
	s.ask(t, "next").want(t, 200, "text:next")
}

func (s served) checkCORS(t *testing.T) {
	if origin := s.ask(t, "x").Header.Get("Access-Control-Allow-Origin"); (origin == "*") != s.CORS {
		t.Errorf("the allowed origin is %q", origin)
	}
	if !s.CORS {
		return
	}
	got := s.send(t, "OPTIONS", "/x", "", "Access-Control-Request-Method", "PUT", "Access-Control-Request-Headers", "x-note")
	if got.want(t, 200, ""); got.Header.Get("Access-Control-Allow-Methods") != "PUT" || got.Header.Get("Access-Control-Allow-Headers") != "x-note" {
		t.Errorf("the request is not allowed by %v", got.Header)
	}
}

func (s served) checkMetrics(t *testing.T) {
	if got := s.send(t, "GET", "/healthz", ""); got.Status != http.StatusOK || got.Body != "OK" && got.Body != "" {
		t.Errorf("/healthz got %d %q", got.Status, got.Body)
	}
	read := func() (values [3]float64) {
		text := s.send(t, "GET", "/metrics", "").Body
		for i, name := range []string{"function_calls_total", "function_failures_total", "function_duration_seconds_count"} {
			_, rest, _ := strings.Cut("\n"+text, "\n"+name+s.Label+" ")
			line, _, _ := strings.Cut(rest, "\n")
			values[i], _ = strconv.ParseFloat(line, 64)
		}
		return values
	}
	before := read()
	s.ask(t, "one")
	s.ask(t, "throw")
	testenv.Eventually(t, func() error {
		if got, want := read(), [3]float64{before[0] + 2, before[1] + 1, before[2] + 2}; got != want {
			return fmt.Errorf("calls, failures and durations are %v, want %v", got, want)
		}
		return nil
	})
}

// awaitLog waits until the log has a text so many times.
func (i *instance) awaitLog(t *testing.T, text string, times int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if log := i.Log(); strings.Count(log, text) < times {
			return fmt.Errorf("the log does not have %q %d times:\n%s", text, times, log)
		}
		return nil
	})
}
