package etcd

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

const dropped = "compacted Raft logs"

var replayBegins = regexp.MustCompile(`^newRaft .* applied: (\d+),`)

// replay starts etcd, writes and stops it. It returns how often etcd dropped raft entries.
// An election that falls into the replay reads every entry since the snapshot, and panics if one is
// gone. That moment is rare, so replay checks its precondition, from etcd's own log.
func replay(t *testing.T, cfg *embed.Config, writes int) int {
	t.Helper()
	core, log := observer.New(zap.DebugLevel)
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(core))
	member, err := embed.StartEtcd(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer member.Close()
	select {
	case <-member.Server.ReadyNotify():
	case <-time.After(time.Minute):
		t.Fatal("etcd did not become ready")
	}

	began := log.FilterMessageSnippet("newRaft ").All()
	if len(began) != 1 || !replayBegins.MatchString(began[0].Message) {
		t.Fatalf("raft does not say where its replay begins: %v", began)
	}
	from, _ := strconv.ParseUint(replayBegins.FindStringSubmatch(began[0].Message)[1], 10, 64)
	for _, drop := range log.FilterMessage(dropped).All() {
		if to := drop.ContextMap()["compact-index"].(uint64); to > from {
			t.Errorf("the start replayed the entries after %d and dropped those up to %d", from, to)
		}
	}

	client := v3client.New(member.Server)
	defer func() { _ = client.Close() }()
	for i := range writes {
		if _, err := client.Put(t.Context(), fmt.Sprint("key-", i), "value"); err != nil {
			t.Fatal(err)
		}
	}
	return log.FilterMessage(dropped).Len()
}

func TestAStartKeepsTheEntriesThatItReplays(t *testing.T) {
	dir := t.TempDir()
	drops := 0
	for _, writes := range []int{110, 45, 220, 149} {
		drops += replay(t, config(dir), writes)
	}
	if drops == 0 {
		t.Errorf("etcd never said %q: its entries stay in memory, or this test is blind", dropped)
	}

	// A kill under load leaves more entries after the last snapshot than a stop does.
	behind := config(dir)
	behind.SnapshotCount = 10_000
	replay(t, behind, 180)
	replay(t, config(dir), 0)
}
