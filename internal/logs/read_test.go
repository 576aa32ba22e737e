package logs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// rotating has small segments and removes none.
var rotating = limits{segment: 1 << 10, service: 1 << 20, total: 1 << 20}

func TestTailCountsAcrossSegments(t *testing.T) {
	s := openStore(t, t.TempDir(), rotating)
	write(s, "hello", numbered(0, 30)...)
	q := query("hello")
	for n := range 33 {
		q.Tail = &n
		expect(t, s, q, numbered(max(0, 30-n), 30)...)
	}
	q.Tail = new(-1)
	expect(t, s, q, numbered(0, 30)...)
}

func TestQueriesSelectLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir(), rotating)
		start := time.Now()
		for _, l := range []Line{
			{Revision: "r1", Instance: "i1", Container: "app", Text: "a"},
			{Revision: "r1", Instance: "i2", Container: "side", Text: "b"},
			{Revision: "r2", Instance: "i3", Container: "app", Text: "c"},
		} {
			s.Copy(Source{"default", "hello", l.Revision, l.Instance, l.Container, 0}, "stdout", strings.NewReader(l.Text))
			time.Sleep(time.Minute)
		}
		s.Copy(Source{Namespace: "other", Service: "hello"}, "stdout", strings.NewReader("elsewhere"))
		for want, q := range map[string]Query{
			"abc": {},
			"ab":  {Revision: "r1"},
			"c":   {Instance: "i3"},
			"ac":  {Container: "app"},
			"bc":  {Since: start.Add(time.Minute)},
			"b":   {Revision: "r1", Tail: new(1)},
			"":    {Revision: "r2", Container: "side"},
		} {
			q.Namespace, q.Service = "default", "hello"
			expect(t, s, q, strings.Split(want, "")...)
		}
	})
}

func TestReadReportsAnUnknownServiceAndEmitsError(t *testing.T) {
	s := openStore(t, t.TempDir(), small)
	stop := errors.New("stop")
	emit := func(Line) error { return stop }
	if err := s.Read(t.Context(), query("hello"), emit, nil); !errors.Is(err, ErrNoLogs) || len(s.services) > 0 {
		t.Errorf("got %v and %d services in memory, want ErrNoLogs and none", err, len(s.services))
	}
	write(s, "hello", "a")
	if err := s.Read(t.Context(), query("hello"), emit, nil); !errors.Is(err, stop) {
		t.Errorf("got %v, want emit's error", err)
	}
}

// follower reads in the background. Its fields are for use after synctest.Wait.
type follower struct {
	lines []string
	ended bool
	err   error
}

// startFollower takes each line only once gate is closed, unless gate is nil.
func startFollower(ctx context.Context, s *Store, q Query, gate <-chan struct{}) *follower {
	f := &follower{}
	q.Follow = true
	go func() {
		f.err = s.Read(ctx, q, func(l Line) error {
			if gate != nil {
				<-gate
			}
			f.lines = append(f.lines, l.Text)
			return nil
		}, nil)
		f.ended = true
	}()
	synctest.Wait()
	return f
}

func TestFollowersGetEachLineOnceAcrossSegments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir(), rotating)
		q := query("hello")
		followers := map[int]*follower{0: startFollower(t.Context(), s, q, nil)} // by first line
		write(s, "hello", numbered(0, 20)...)
		for _, n := range []int{0, 12} {
			q.Tail = &n
			followers[20-n] = startFollower(t.Context(), s, q, nil)
		}
		write(s, "hello", numbered(20, 60)...)
		s.Close()
		synctest.Wait()
		for first, f := range followers {
			if !slices.Equal(f.lines, numbered(first, 60)) || !f.ended || f.err != nil {
				t.Errorf("the follower from line %d: %+v", first, f)
			}
		}
	})
}

func TestASlowFollowerHoldsUpNoWriterAndSkipsWhatWasRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, t.TempDir(), small)
		write(s, "hello", "first")
		gate := make(chan struct{})
		f := startFollower(t.Context(), s, query("hello"), gate)
		write(s, "hello", numbered(0, 100)...)
		close(gate)
		synctest.Wait()
		if want := append([]string{"first"}, texts(t, s, query("hello"))...); !slices.Equal(f.lines, want) {
			t.Errorf("got %q, want %q", f.lines, want)
		}
	})
}

func TestAFollowerOutlastsAllOfItsFilesAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := small
		l.total = l.segment + segmentOverhead
		s := openStore(t, t.TempDir(), l)
		ctx, cancel := context.WithCancel(t.Context())
		f := startFollower(ctx, s, query("hello"), nil)
		for _, line := range numbered(0, 2) {
			write(s, "hello", line)
			synctest.Wait()
			write(s, "other", "takes the only place")
		}
		cancel()
		synctest.Wait()
		if !slices.Equal(f.lines, numbered(0, 2)) || !errors.Is(f.err, context.Canceled) || len(s.services) != 1 {
			t.Errorf("got %+v, with %d services in memory", f, len(s.services))
		}
	})
}
