package embedded_test

import (
	"errors"
	"sync"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/testenv"
)

// The limit on the size of files stands for a full disk. It is the process's, so nothing runs beside this.
func TestEventsAreTakenAgainOnceAFullDiskHasRoom(t *testing.T) {
	server := &embedded.Server{Dir: t.TempDir()}
	defer server.Close()
	store := backlog.New(server.Dial)
	defer store.Close()
	queue := store.Queue("a")
	put := func(key string) error { return queue.Put(t.Context(), key, &event.Event{Body: make([]byte, 600<<10)}) }

	var usual syscall.Rlimit
	if err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual), put("before")); err != nil {
		t.Fatal(err)
	}
	limit := func(to syscall.Rlimit) {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &to); err != nil {
			t.Fatal(err)
		}
	}
	limit(syscall.Rlimit{Cur: 1 << 20, Max: usual.Max})
	free := sync.OnceFunc(func() { limit(usual) })
	defer free()
	if err := put("refused"); err == nil || errors.Is(err, backlog.ErrFull) {
		t.Fatalf("on the full disk: %v", err)
	}
	free()
	testenv.Eventually(t, func() error { return put("after") })
	for key, want := range map[string]bool{"before": true, "refused": false, "after": true} {
		if has, err := queue.Has(t.Context(), key); has != want || err != nil {
			t.Errorf("%s: %v, %v", key, has, err)
		}
	}
}
