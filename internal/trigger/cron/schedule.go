package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the cluster's image has no zones

	robfig "github.com/robfig/cron/v3"
)

var parser = robfig.NewParser(robfig.SecondOptional | robfig.Minute | robfig.Hour | robfig.Dom | robfig.Month | robfig.Dow | robfig.Descriptor)

// A schedule is a set of whole seconds, which is the same whoever works it out and whenever.
type schedule struct {
	// every, if not 0, is a period in seconds that counts from 1970.
	every int64
	// fields match what a clock in zone shows, written as a time in UTC.
	fields *robfig.SpecSchedule
	zone   *time.Location
}

// parse reads spec.schedule, and the zone of the field with the given name.
func parse(text, zone, zoneField string) (s schedule, err error) {
	words := strings.Fields(text)
	// The parser would take this prefix too, but panics if nothing follows it.
	if len(words) > 0 && (strings.HasPrefix(words[0], "TZ=") || strings.HasPrefix(words[0], "CRON_TZ=")) {
		if zone != "" {
			return s, fmt.Errorf("spec.schedule and %s both name a time zone: remove one", zoneField)
		}
		_, zone, _ = strings.Cut(words[0], "=")
		words, zoneField = words[1:], "the time zone in spec.schedule"
	}
	if s.zone, err = time.LoadLocation(zone); err != nil || s.zone == time.Local {
		return s, fmt.Errorf("%s is %.60q, but must be a name such as Europe/Paris or UTC", zoneField, zone)
	}
	if err = s.read(strings.Join(words, " ")); err != nil {
		return s, fmt.Errorf(`spec.schedule is %.80q, but must be five cron fields such as "*/5 * * * *" (Sunday is 0), six with seconds first, or a descriptor such as @hourly: %.200w`, text, err)
	}
	// The parser's search covers five years, and so a 29 February.
	if s.fields != nil && s.fields.Next(time.Unix(0, 0).UTC()).IsZero() {
		return s, fmt.Errorf("spec.schedule is %.80q, which never comes: name a day that its month has", text)
	}
	return s, nil
}

// doubts is for a schedule that is valid, and may not mean what its writer does.
func doubts(text string) []string {
	if words := strings.Fields(text); len(words) == 6 && !strings.Contains(text, "=") && (words[2] == "?" || words[4] == "?") {
		return []string{"spec.schedule has six fields, so the first is seconds: if the last is a year, as at AWS, remove it"}
	}
	return nil
}

func (s *schedule) read(text string) error {
	if rest, found := strings.CutPrefix(text, "@every "); found {
		period, err := time.ParseDuration(rest)
		if err != nil || period < time.Second || period%time.Second != 0 {
			return errors.New("@every takes whole seconds, such as 90s or 1h30m")
		}
		s.every = int64(period / time.Second)
		return nil
	}
	if strings.Contains(text, "=") {
		return errors.New("a time zone may come only once, and first")
	}
	parsed, err := parser.Parse(text)
	if err != nil {
		return err
	}
	f := parsed.(*robfig.SpecSchedule)
	if slices.Contains([]uint64{f.Second, f.Minute, f.Hour, f.Dom, f.Month, f.Dow}, 0) {
		return errors.New("one of its fields has no value")
	}
	f.Location, s.fields = time.UTC, f
	return nil
}

// next returns the first tick after a time.
//
// When the clocks change, a schedule for every hour follows them. Any other has each of its times once:
// one that is jumped over comes at the change, and one that the clocks show twice comes the first time.
func (s schedule) next(after time.Time) time.Time {
	if s.every > 0 {
		return time.Unix((after.Unix()/s.every+1)*s.every, 0).UTC()
	}
	const allHours = 1<<24 - 1
	// Each round looks at a stretch of time with one offset from UTC.
	for from := time.Unix(after.Unix()+1, 0); ; {
		start, end := from.In(s.zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as it is on the last day of a leap year
			end = from.Add(time.Hour)
		}
		offset := s.offset(from)
		earliest := from.Add(offset)
		if s.fields.Hour&allHours != allHours && !start.IsZero() {
			if reached := start.Add(s.offset(start.Add(-time.Second))); from.Equal(start) || reached.After(earliest) {
				earliest = reached
			}
		}
		shown := s.fields.Next(earliest.Add(-time.Second).UTC())
		switch tick := shown.Add(-offset); {
		case shown.IsZero(): // 2100 has no 29 February
			from = from.AddDate(4, 0, 0)
		case tick.Before(from):
			return from.UTC()
		case end.IsZero() || tick.Before(end):
			return tick
		default:
			from = end
		}
	}
}

func (s schedule) offset(at time.Time) time.Duration {
	_, seconds := at.In(s.zone).Zone()
	return time.Duration(seconds) * time.Second
}
