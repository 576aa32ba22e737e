package etcd

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

// An election that falls into the replay reads every entry since the snapshot, and panics if one is
// gone. That moment is rare, so the test checks its precondition, from etcd's own log.
func TestARestartKeepsTheEntriesThatItReplays(t *testing.T) {
	dir := t.TempDir()
	const trimmed = "compacted Raft logs"
	applied := regexp.MustCompile(`^newRaft .* applied: (\d+),`)
	written, trims := 0, 0
	for _, writes := range []int{30, 80, 45, 220, 149, 0} {
		core, log := observer.New(zap.DebugLevel)
		cfg := config(dir)
		cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(core))
		func() {
			member, err := embed.StartEtcd(cfg)
			if err != nil {
				t.Fatal(err)
			}
			defer member.Close()
			<-member.Server.ReadyNotify()

			began := log.FilterMessageSnippet("newRaft ").All()
			if len(began) != 1 || !applied.MatchString(began[0].Message) {
				t.Fatalf("raft no longer says where its replay begins: %v", began)
			}
			from, _ := strconv.ParseUint(applied.FindStringSubmatch(began[0].Message)[1], 10, 64)
			for _, trim := range log.FilterMessage(trimmed).All() {
				if to := trim.ContextMap()["compact-index"].(uint64); to > from {
					t.Errorf("after %d writes, the start replayed the entries after %d and dropped those up to %d", written, from, to)
				}
			}

			client := v3client.New(member.Server)
			defer func() { _ = client.Close() }()
			for range writes {
				if _, err := client.Put(t.Context(), fmt.Sprint("key-", written), "value"); err != nil {
					t.Fatal(err)
				}
				written++
			}
		}()
		trims += log.FilterMessage(trimmed).Len()
	}
	if trims == 0 {
		t.Errorf("etcd never said %q: its entries stay in memory, or this test is blind", trimmed)
	}
}
