//go:build linux && !cluster

package e2e

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func restoreInto(data string, archive []byte) (string, error) {
	cmd := exec.Command(built("rouse"), "restore", "-", "--data", data)
	cmd.Stdin = bytes.NewReader(archive)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// describeTree tells a folder that has been touched from one that has not.
func describeTree(u *user, dir string) (text string) {
	u.must(filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			text += path + " " + fs.FormatFileInfo(info) + " " + info.ModTime().String() + "\n"
		}
		return err
	}))
	return text
}

// refusedUp returns what a start says that must fail, and must leave its folder as it was.
func (u *user) refusedUp(data string) string {
	u.t.Helper()
	before := describeTree(u, data)
	output, err := exec.CommandContext(u.t.Context(), built("rouse"), append(slices.Clone(u.args), "--data", data)...).CombinedOutput()
	equal(u.t, "the start has failed", err != nil, true)
	equal(u.t, "the folder", describeTree(u, data), before)
	return string(output)
}

func TestABackupUnderWritesServesTheSameElsewhereAndDeliversItsEvents(t *testing.T) {
	u, c := eventUser(t)
	var restored atomic.Bool
	c.setJudge(func(received) bool { return restored.Load() })
	ch := newChurn(u, c)
	u.run("rouse", "secret", "set", "login", "password=hunter2")
	u.apply(ksvc("keeper", `{spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: files}}],
		containers: [{image: APP, envFrom: [{secretRef: {name: login}}], volumeMounts: [{name: v, mountPath: /v}]}]}}`))
	u.get("keeper", "/write?path=/v/note&text=kept")
	u.apply(annotated(c.forwarder("doomed", "done"), "rouse.dev/async: 'true', rouse.dev/async-retry: '0'"))
	res, _ := u.post(u.url("doomed", "/"), "a dead letter", "Prefer", "respond-async")
	u.untilCall("doomed", res.Header.Get("Location"), "failed")

	stop := ch.start()
	u.until("writes of each kind are going on", func() bool {
		l := ch.acknowledged()
		return min(len(l["apply"]), len(l["build"]), len(l["image"]), len(l["event"])/10) > 1
	})
	before, file := ch.acknowledged(), filepath.Join(t.TempDir(), "backup")
	u.run("rouse", "backup", file)
	u.must(stop()) // no write and no request has failed
	archive, err1 := os.ReadFile(file)
	info, err2 := os.Stat(file)
	kubeconfig, err3 := os.ReadFile(u.kubeconfig())
	u.must(errors.Join(err1, err2, err3, u.finish(), os.RemoveAll(u.data())))
	equal(t, "the file's mode", info.Mode(), 0o600)
	t.Logf("%d KiB hold%v", len(archive)>>10, before)

	u.dir = t.TempDir()
	u.args, u.config = append(u.args, "--data", u.data()), filepath.Join(u.dir, "old-kubeconfig")
	t.Cleanup(func() { _ = u.stop() }) // before its folder goes
	u.must(os.WriteFile(u.config, kubeconfig, 0o600))
	u.expectBadRestoresToLeaveNothing(archive)
	output, err := exec.Command(built("rouse"), "restore", file, "--data", u.data()).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	whole := describeTree(u, u.data())
	said, _ := restoreInto(u.data(), archive)
	contains(t, said, "is not empty")
	equal(t, "the folder after a second restore", describeTree(u, u.data()), whole)

	restored.Store(true)
	u.must(u.start())
	equal(t, "the Secret", u.get("keeper", "/env?name=password"), "hunter2")
	equal(t, "the claim", u.get("keeper", "/read?path=/v/note"), "kept")
	u.get("keeper", "/write?path=/v/note&text=still+its+own")
	ch.expectStored(before)
	ch.expectDelivered(before)
	u.run("rouse", "deadletters", "replay", "--all")
	u.untilCall("doomed", res.Header.Get("Location"), "succeeded")
}

func (u *user) expectBadRestoresToLeaveNothing(archive []byte) {
	decoder, err1 := zstd.NewReader(nil)
	encoder, err2 := zstd.NewWriter(nil, zstd.WithWindowSize(1<<20))
	u.must(errors.Join(err1, err2))
	defer decoder.Close()
	plain, err := decoder.DecodeAll(archive, nil)
	u.must(err)
	newer := func(field string) []byte {
		return encoder.EncodeAll(bytes.Replace(plain[:2048], []byte(field+":1,"), []byte(field+":9,"), 1), nil)
	}
	flipped := bytes.Clone(archive)
	flipped[len(flipped)/2] ^= 1
	for _, c := range []struct {
		archive []byte
		says    string
	}{
		{archive[:len(archive)-5], "cut short or damaged"}, {flipped, "cut short or damaged"},
		{newer(`"format"`), "upgrade"}, {newer(`"dataFormat"`), "upgrade"}, {plain, "no backup"},
	} {
		said, err := restoreInto(u.data(), c.archive)
		left, _ := os.ReadDir(u.data())
		if err == nil || !strings.Contains(said, c.says) || len(left) > 2 {
			u.t.Errorf("want a failure with %q and only the lock and the mark, got %v and %v: %s", c.says, err, left, said)
		}
	}

	data := filepath.Join(u.dir, "killed")
	killed := exec.Command(built("rouse"), "restore", "-", "--data", data)
	stdin, err := killed.StdinPipe()
	u.must(errors.Join(err, killed.Start()))
	_, err = stdin.Write(archive[:len(archive)-5])
	u.must(errors.Join(err, killed.Process.Kill()))
	_ = killed.Wait()
	contains(u.t, u.refusedUp(data), "a restore that has not finished")
}

func TestABackupIsRestoredWithoutRootUnlessItsServerWasRoot(t *testing.T) {
	t.Parallel()
	needContainers(t)
	restoreAsNobody := func(from *user, data string) (string, error) {
		cmd := exec.Command(built("rouse"), "restore", "-", "--data", data)
		cmd.Stdin, cmd.SysProcAttr = strings.NewReader(from.run("rouse", "backup", "-")), &syscall.SysProcAttr{}
		asNobody(cmd)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	u, _, err := upAs(t, asNobody)
	u.must(err)
	u.onHost("bare")
	data := filepath.Join(u.dir, "restored")
	said, _ := restoreAsNobody(ownServer(t), data)
	contains(t, said, "again with sudo")
	if said, err := restoreAsNobody(u, data); err != nil {
		t.Fatal(said)
	}
	copied, _, err := upAs(t, asNobody, "--data", data)
	u.must(err)
	equal(t, "the service", copied.get("bare", "/user"), "65534:65534")
}

func TestADataFolderOfANewerFormatIsRefusedUntouched(t *testing.T) {
	u := soleUser(t)
	u.must(errors.Join(u.stop(), os.WriteFile(filepath.Join(u.data(), "rouse-format"), []byte("2\n"), 0o600)))
	contains(t, u.refusedUp(u.data()), "has format 2", "upgrade Rouse")
}
