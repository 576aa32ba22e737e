//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	soakBurst = 3 * time.Second
	// Old revisions are kept for two days by default, and would pass for a leak.
	fewRevisions = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: config-gc, namespace: knative-serving}\n" +
		"data: {min-non-active-revisions: '0', max-non-active-revisions: '1'}\n"
)

// A soak is rounds of the same work. Each ends with all but one service asleep, so that their readings compare.
type soak struct {
	*server
	sleepers []string
	answered atomic.Int64
}

func measureSoak(s *server, r *report) error {
	k := &soak{server: s, sleepers: numbered("sleeper", 4)}
	if err := errors.Join(s.apply(fewRevisions), k.deploy(0), s.apply(manifest(shortWindow, helloSpec, k.sleepers...)+
		manifest(shortWindow, "containerConcurrency: 1, "+napSpec, "nap")+manifest(shortWindow, napSpec, "crash"))); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *soakFor)
	defer cancel()
	// The clients go on until the last round is over.
	steady, stop := context.WithCancel(context.Background())
	work, steady := errgroup.WithContext(steady)
	for range 2 {
		work.Go(func() error { return k.callSteadily(steady) })
	}
	levels := newLevels(os.Stdout)
	work.Go(func() (err error) {
		defer stop()
		for round := 1; err == nil && ctx.Err() == nil && steady.Err() == nil; round++ {
			if err = k.round(round); err == nil {
				err = levels.read(s, k.answered.Load())
			}
		}
		return err
	})
	if err := work.Wait(); err != nil {
		return fmt.Errorf("%w\nThe server has said:\n%s", errors.Join(err, s.halt()), &s.log)
	}
	r.add("answered with no failure", "requests", float64(k.answered.Load()))
	return levels.judge(r)
}

func (k *soak) round(n int) error {
	var work errgroup.Group
	for _, do := range []func(int) error{k.deploy, k.comeAndGo, k.wake, k.flood, k.crash} {
		work.Go(func() error { return do(n) })
	}
	if err := work.Wait(); err != nil {
		return err
	}
	return k.awaitPods(1)
}

// deploy gives a new revision to a service under load, and new code to a function that is frozen.
func (k *soak) deploy(n int) error {
	function := languages[0]
	function.source += fmt.Sprintf("# %d\n", n)
	spec := fmt.Sprintf("containers: [{image: dev.local/hello, env: [{name: TARGET, value: r%d}], %s}]", n, limits)
	if err := k.apply(manifest(oneInstance, spec, "steady") + function.manifest(shortWindow, "function")); err != nil {
		return err
	}
	return k.call("function")
}

// comeAndGo uses names that never return, which finds what is kept by name.
func (k *soak) comeAndGo(n int) error {
	names := numbered(fmt.Sprint("brief-", n), 3)
	if err := k.apply(manifest(shortWindow, helloSpec, names...)); err != nil {
		return err
	}
	return errors.Join(k.call(names...), k.rouse(nil, append([]string{"delete"}, names...)...))
}

func (k *soak) wake(int) error { return k.call(k.sleepers...) }

func (k *soak) flood(int) error {
	n, err := burst(k.gateway, hostOf("nap"), soakBurst)
	k.answered.Add(n)
	return err
}

// crash has one program die in a request, and another at each start.
func (k *soak) crash(n int) error {
	if _, err := get(k.gateway, hostOf("crash")); err == nil || !strings.Contains(err.Error(), "answered 50") {
		return errors.Join(errors.New("a program that crashes must give 502 or 503"), err)
	}
	name := fmt.Sprint("broken-", n)
	if err := k.apply(manifest("", "containers: [{image: dev.local/nap, args: [crash], "+limits+"}]", name)); err == nil || !strings.Contains(err.Error(), "crashing at the start") {
		return errors.Join(errors.New("a deploy must quote a program that crashes at its start"), err)
	}
	return k.rouse(nil, "delete", name)
}

func (k *soak) call(names ...string) error {
	for _, name := range names {
		if _, err := get(k.gateway, hostOf(name)); err != nil {
			return err
		}
		k.answered.Add(1)
	}
	return nil
}

func (k *soak) callSteadily(ctx context.Context) error {
	conn, err := net.Dial("tcp", k.gateway)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	for replies := bufio.NewReader(conn); ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		if _, err := ask(conn, replies, hostOf("steady")); err != nil {
			return err
		}
		k.answered.Add(1)
	}
	return nil
}
