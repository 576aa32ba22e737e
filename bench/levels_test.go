//go:build linux

package main

import "testing"

func TestWhatCountsAsLevel(t *testing.T) {
	for name, c := range map[string]struct {
		readings samples
		level    bool
	}{
		"a cache that fills":    {samples{1, 50, 100, 100, 100, 100}, true},
		"a rise within bounds":  {samples{100, 100, 100, 100, 112, 112}, true},
		"a rise beyond them":    {samples{100, 100, 100, 100, 113, 113}, false},
		"one spike":             {samples{100, 100, 100, 100, 100, 100, 100, 100, 900}, true},
		"too few":               {samples{100, 100, 100, 100, 100}, false},
		"nothing could be read": {make(samples, 6), false},
	} {
		l := levels{all: []*level{{slack: 2, share: 0.1, readings: c.readings}}}
		if err := l.judge(new(report)); (err == nil) != c.level {
			t.Errorf("%s: %v", name, err)
		}
	}
}
