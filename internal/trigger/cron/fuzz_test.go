package cron

import (
	"testing"
	"time"
)

// A schedule that is taken has a next tick, and has none before that.
func FuzzSchedule(f *testing.F) {
	for _, text := range []string{"*/5 * * * *", "CRON_TZ=Europe/Paris 30 2 * 3 sun", "TZ=Australia/Lord_Howe 0 0 2 29 2 ?", "@every 90s", "@hourly"} {
		f.Add(text, uint32(1_774_745_000))
	}
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		s, err := parse(text, "", "zone")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		tick := s.next(after)
		if between := after.Add(tick.Sub(after) / 2); !tick.After(after) || !s.next(between).Equal(tick) {
			t.Errorf("after %v comes %v, and after %v comes %v", after, tick, between, s.next(between))
		}
	})
}
