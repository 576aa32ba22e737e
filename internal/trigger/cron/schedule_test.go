package cron

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line may still choose another

func mustParse(t rapid.TB, text, zone string) schedule {
	t.Helper()
	s, err := parse(text, zone, "spec.timeZone")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTicks(t *testing.T) {
	for _, c := range []struct{ name, schedule, zone, after, want string }{
		{"UTC is the default", " 0  9 * * mon\r\n", "", "2027-01-01 00:00", "2027-01-04 09:00,2027-01-11 09:00"},
		{"a zone as a prefix", "CRON_TZ=Asia/Kolkata @daily", "", "2027-01-01 00:00", "2027-01-01 18:30"},
		{"a period counts from 1970", "@every 90m", "", "2027-01-01 00:07", "2027-01-01 01:30,2027-01-01 03:00"},
		{"a time that is jumped over", "30 2 * * *", "Europe/Paris", "2027-03-27 00:00", "2027-03-27 01:30,2027-03-28 01:00,2027-03-29 00:30"},
		{"a time that comes twice", "30 2 * * *", "Europe/Paris", "2027-10-30 12:00", "2027-10-31 00:30,2027-11-01 01:30"},
		{"every hour in spring", "30 * * * *", "Europe/Paris", "2027-03-28 00:00", "2027-03-28 00:30,2027-03-28 01:30"},
		{"every hour in autumn", "30 * * * *", "Europe/Paris", "2027-10-31 00:00", "2027-10-31 00:30,2027-10-31 01:30,2027-10-31 02:30"},
		{"a change of half an hour", "0 12 * * *", "Australia/Lord_Howe", "2027-10-02 00:00", "2027-10-02 01:30,2027-10-03 01:00"},
		{"the end of a leap year", "@yearly", "Europe/Paris", "2040-06-01 00:00", "2040-12-31 23:00,2041-12-31 23:00"},
		{"a century with no leap day", "0 0 29 2 *", "", "2096-03-01 00:00", "2104-02-29 00:00"},
	} {
		const layout = "2006-01-02 15:04"
		s := mustParse(t, c.schedule, c.zone)
		tick, _ := time.Parse(layout, c.after)
		for want := range strings.SplitSeq(c.want, ",") {
			if tick = s.next(tick); tick.Format(layout) != want {
				t.Errorf("%s: got %v, want %s", c.name, tick, want)
			}
		}
	}
}

func TestWrongSchedules(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", "five cron fields"},
		{"* * * *", "", "found 4"},
		{"61 * * * *", "", "above maximum"},
		{", * * * * *", "", "has no value"},
		{"0 0 30 2 *", "", "never comes"},
		{"@every 1500ms", "", "whole seconds"},
		{"@every -1s", "", "whole seconds"},
		{"@reboot", "", "unrecognized"},
		{"TZ=UTC", "", "five cron fields"},
		{"TZ=UTC TZ=UTC", "", "only once"},
		{"TZ=Mars @daily", "", "the time zone in spec.schedule"},
		{"TZ=UTC @daily", "UTC", "remove one"},
		{"@daily", "Local", "spec.timeZone"},
	} {
		if _, err := parse(c[0], c[1], "spec.timeZone"); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}

// However the platform comes and goes, each round makes what a walk over all ticks says that it should.
func TestDueAgreesWithAWalk(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := mustParse(t,
			rapid.SampledFrom([]string{"* * * * * *", "*/7 * * * * *", "* * * * *", "*/10 1-3 * * *", "30 2 * * *", "@hourly", "@every 45s"}).Draw(t, "schedule"),
			rapid.SampledFrom([]string{"", "Europe/Paris", "Africa/Cairo"}).Draw(t, "zone"))
		missed := rapid.SampledFrom([]string{missedAll, missedLatest, missedNone}).Draw(t, "missed")
		now := rapid.SampledFrom([]time.Time{time.Date(2027, 3, 27, 23, 0, 0, 0, time.UTC), time.Date(2027, 10, 30, 23, 0, 0, 0, time.UTC)}).Draw(t, "start")
		last, walk := now, s.next(now)
		for range 6 {
			// The clock may also be set back.
			now = now.Add(time.Duration(rapid.OneOf(rapid.Int64Range(-5_000, 70_000), rapid.Int64Range(0, 7_200_000)).Draw(t, "milliseconds")) * time.Millisecond)
			var old, want []time.Time
			for ; !walk.After(now); walk = s.next(walk) {
				if now.Sub(walk) < missedAfter {
					want = append(want, walk)
				} else {
					old = append(old, walk)
				}
			}
			if missed == missedAll {
				want = append(old[max(0, len(old)-maxMadeUp):], want...)
			} else if missed == missedLatest && len(want) == 0 {
				want = old[max(0, len(old)-1):]
			}
			if got := s.due(last, now, missed); !slices.EqualFunc(got, want, time.Time.Equal) {
				t.Fatalf("after %v, at %v: got %v, want %v", last, now, got, want)
			}
			if now.After(last) {
				last = now.Truncate(time.Second)
			}
		}
	})
}

// A walk over these three billion ticks would not end.
func TestACenturyOfDowntime(t *testing.T) {
	now := time.Date(2127, 1, 1, 0, 0, 0, 0, time.UTC)
	ticks := mustParse(t, "* * * * * *", "Europe/Paris").due(now.AddDate(-100, 0, 0), now, missedAll)
	if len(ticks) != maxMadeUp+60 || !ticks[len(ticks)-1].Equal(now) {
		t.Errorf("got %d ticks", len(ticks))
	}
}
