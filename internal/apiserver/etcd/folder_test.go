package etcd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"
)

// startAndCount starts the database, adds a key, stops it, and returns the number of keys.
func startAndCount(t *testing.T, dir, key string) int64 {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	member, err := Start(ctx, dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer member.Stop()
	if _, err := member.client.Put(ctx, "/"+key, "value"); err != nil {
		t.Fatal(err)
	}
	got, err := member.client.KV.Get(ctx, "/", clientv3.WithPrefix())
	if err != nil {
		t.Fatal(err)
	}
	return got.Count
}

// killedEarly fills dir as a first start does that ends before raft has saved its member.
func killedEarly(t *testing.T, dir string) {
	t.Helper()
	cfg := config(t.TempDir())
	core, _ := observer.New(zap.InfoLevel)
	cfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(core, zap.Hooks(func(entry zapcore.Entry) error {
		if strings.HasPrefix(entry.Message, "newRaft ") {
			if err := os.CopyFS(filepath.Join(dir, "member"), os.DirFS(filepath.Join(cfg.Dir, "member"))); err != nil {
				t.Error(err)
			}
		}
		return nil
	})))
	member, err := embed.StartEtcd(cfg)
	if err != nil {
		t.Fatal(err)
	}
	member.Close()
	if _, err := os.Stat(filepath.Join(dir, "member", "wal")); err != nil {
		t.Fatal(err)
	}
}

func TestAKilledFirstStartIsBegunAgain(t *testing.T) {
	dir := t.TempDir()
	killedEarly(t, filepath.Join(dir, draftFolder))
	startAndCount(t, dir, "first")
	if keys := startAndCount(t, dir, "second"); keys != 2 {
		t.Errorf("%d keys after two starts, want 2", keys)
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) != 1 {
		t.Errorf("the folder holds %v, want the member alone: %v", files, err)
	}
}

func TestACancelledFirstStartPutsNoDatabaseInPlace(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, dir, nil); !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "backup") {
		t.Fatalf("a cancelled start: %v", err)
	}
	if _, err := os.Stat(filepath.Join(dir, memberFolder)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a database that never led is in place: %v", err)
	}
	if keys := startAndCount(t, dir, "first"); keys != 1 {
		t.Errorf("%d keys, want 1", keys)
	}
}

func TestTheCopyOfAKilledDefragmentationIsRemoved(t *testing.T) {
	dir := t.TempDir()
	startAndCount(t, dir, "first")
	left := filepath.Join(dir, memberFolder, "snap", "db.tmp.1234")
	if err := os.WriteFile(left, []byte("half a database"), 0o600); err != nil {
		t.Fatal(err)
	}
	if keys := startAndCount(t, dir, "second"); keys != 2 {
		t.Errorf("%d keys after two starts, want 2", keys)
	}
	if _, err := os.Stat(left); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the copy is still there: %v", err)
	}
}
