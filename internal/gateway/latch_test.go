package gateway

import (
	"context"
	"errors"
	"testing"
)

func TestALatchIsAContext(t *testing.T) {
	var l latch
	ran := make(chan string, 3)
	stopped, kept := l.AfterFunc(func() { ran <- "stopped" }), l.AfterFunc(func() { ran <- "kept" })
	child, cancel := context.WithCancel(&l)
	defer cancel()
	if !stopped() || stopped() || l.Err() != nil || child.Err() != nil {
		t.Fatal("it has ended too soon, or a hook was stopped twice")
	}
	l.end()
	l.end()
	<-l.Done()
	if <-child.Done(); <-ran != "kept" || kept() || !errors.Is(context.Cause(&l), context.Canceled) {
		t.Error("its end has run the wrong hook, or has no cause")
	}
	if stop := l.AfterFunc(func() { ran <- "late" }); <-ran != "late" || stop() {
		t.Error("a hook that comes after the end must run")
	}
}
