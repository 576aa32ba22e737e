//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A level is something that the server holds, with a reading for each round of a soak.
type level struct {
	name, unit string
	// It may rise by so much, and by such a share, and still count as level.
	slack, share float64
	read         func(s *server, metrics []byte) float64
	readings     samples
}

type levels struct {
	all   []*level
	out   io.Writer
	began time.Time
	// folders has what each of the data folder's took when it was last printed.
	folders map[string]float64
}

func newLevels(out io.Writer) *levels {
	l := &levels{out: out, began: time.Now(), folders: map[string]float64{}, all: []*level{
		{name: "memory", unit: "MiB", share: 0.1, read: func(s *server, _ []byte) float64 { return s.process().memory("Pss_Anon") }},
		{name: "heap", unit: "MiB", share: 0.1, read: metric("go_memstats_next_gc_bytes", 2<<20)}, // which is twice what is live
		{name: "goroutines", unit: "count", slack: 10, read: metric("go_goroutines", 1)},
		{name: "descriptors", unit: "count", slack: 10, read: metric("process_open_fds", 1)},
		{name: "children", unit: "count", slack: 2, read: func(s *server, _ []byte) float64 { return float64(len(s.process().children())) }},
		{name: "disk", unit: "MiB", share: 0.1, read: func(s *server, _ []byte) float64 { return diskUse(s.dir) }},
	}}
	fmt.Fprintf(out, "%8s%10s", "seconds", "requests")
	for _, each := range l.all {
		fmt.Fprintf(out, "%13s", each.name)
	}
	fmt.Fprintln(out, "   of which new")
	return l
}

// read takes the least of a few readings, which leaves out what is only passing.
func (l *levels) read(s *server, answered int64) error {
	taken := make([]samples, len(l.all))
	for range 5 {
		time.Sleep(2 * quiet)
		metrics, err := s.metrics()
		if err != nil {
			return err
		}
		for i, each := range l.all {
			taken[i] = append(taken[i], each.read(s, metrics))
		}
	}
	fmt.Fprintf(l.out, "%8.0f%10d", time.Since(l.began).Seconds(), answered)
	for i, each := range l.all {
		each.readings = append(each.readings, slices.Min(taken[i]))
		fmt.Fprintf(l.out, "%13.1f", slices.Min(taken[i]))
	}
	folders, _ := filepath.Glob(filepath.Join(s.dir, "*"))
	for _, folder := range folders {
		use := diskUse(folder)
		if math.Abs(use-l.folders[folder]) >= 0.05 {
			fmt.Fprintf(l.out, "   %s %+.2f", filepath.Base(folder), use-l.folders[folder])
			l.folders[folder] = use
		}
	}
	fmt.Fprintln(l.out)
	return nil
}

// judge compares the last third of the readings with the middle one. The first is for caches to fill.
func (l *levels) judge(r *report) (err error) {
	for _, each := range l.all {
		third := len(each.readings) / 3
		if third < 2 {
			return errors.New("there were fewer than six rounds: give -soak more time")
		}
		last := each.readings[len(each.readings)-third:]
		before, after := each.readings[len(each.readings)-2*third:][:third].median(), last.median()
		r.add(each.name+" in the last third", each.unit, last...).note("%+.1f from the middle third", after-before)
		if before == 0 {
			err = errors.Join(err, fmt.Errorf("%s could not be read", each.name))
		} else if after > before*(1+each.share)+each.slack {
			err = errors.Join(err, fmt.Errorf("%s has not levelled off: %.1f in the middle third, and %.1f in the last", each.name, before, after))
		}
	}
	return err
}

func (s *server) metrics() ([]byte, error) {
	response, err := http.Get("http://" + strings.Replace(s.gateway, ":8080", ":8081", 1) + "/metrics")
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}

func metric(name string, unit float64) func(*server, []byte) float64 {
	line := regexp.MustCompile(`(?m)^` + name + ` (.*)`)
	return func(_ *server, metrics []byte) (value float64) {
		if match := line.FindSubmatch(metrics); match != nil {
			value, _ = strconv.ParseFloat(string(match[1]), 64)
		}
		return value / unit
	}
}

// diskUse is in MiB. It passes over files that go meanwhile.
func diskUse(dir string) (use float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil {
			use += float64(stat.Blocks) * 512 / (1 << 20)
		}
		return nil
	})
	return use
}
