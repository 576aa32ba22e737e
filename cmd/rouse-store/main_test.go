package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"rouse.dev/rouse/internal/store"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/seaweed"
)

const key = "0123456789abcdef"

// TestMain is the program itself in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv("BE_ROUSE_STORE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func command(t *testing.T, dir string, env ...string) *exec.Cmd {
	t.Helper()
	keyFile := filepath.Join(t.TempDir(), "key")
	must(t, os.WriteFile(keyFile, []byte(key), 0o600))
	command := exec.CommandContext(t.Context(), os.Args[0], "-listen", "127.0.0.1:0", "-data", dir, "-key", keyFile)
	command.Env = append(env, "BE_ROUSE_STORE=1", "AWS_EC2_METADATA_DISABLED=true", "HOME="+t.TempDir())
	return command
}

func start(t *testing.T, dir string, env ...string) (store.Client, *exec.Cmd) {
	t.Helper()
	command := command(t, dir, env...)
	stderr, err := command.StderrPipe()
	must(t, errors.Join(err, command.Start()))
	t.Cleanup(func() { _ = command.Wait() })
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	address := regexp.MustCompile(`ready address=(\S+)`).FindStringSubmatch(line)
	if address == nil {
		t.Fatal(line)
	}
	return store.Client{URL: "http://" + address[1], Key: store.Key(key)}, command
}

func wantBlob(t *testing.T, client store.Client, blob store.Blob, want string) {
	t.Helper()
	if got, err := client.Link(blob).Read(t.Context(), 64<<20); err != nil || string(got) != want {
		t.Errorf("%s has %.20q (%v), want %.20q", blob, got, err, want)
	}
}

// keepsBlobs writes through one server, and reads through another or the same.
func keepsBlobs(t *testing.T, writer, reader store.Client, many int) {
	ctx, large := t.Context(), strings.Repeat("0123456789", 1<<20)
	const made, kept, absent = "a/builds/1.artifact", "a/artifacts/1", "a/artifacts/2"
	must(t, writer.Link(made).Put(ctx, iotest.HalfReader(strings.NewReader(large))))
	must(t, errors.Join(writer.Copy(ctx, made, kept), writer.Copy(ctx, made, kept)))
	must(t, errors.Join(writer.Link(made).Put(ctx, strings.NewReader("later")), writer.Link("a/claims/1").Put(ctx, nil)))
	wantBlob(t, reader, made, "later")
	wantBlob(t, reader, "a/claims/1", "")

	if writer.Link(kept).Put(ctx, io.MultiReader(strings.NewReader(large[1:]), iotest.ErrReader(io.ErrClosedPipe))) == nil {
		t.Error("a broken upload has succeeded")
	}
	wantBlob(t, reader, kept, large)
	if err := writer.Link("a/records/1").Put(ctx, iotest.HalfReader(bytes.NewReader(make([]byte, 1<<20+1)))); !errors.Is(err, store.ErrTooLarge) {
		t.Errorf("a blob past its limit gave %v", err)
	}

	must(t, errors.Join(writer.Delete(ctx, made), writer.Delete(ctx, made)))
	_, getErr := reader.Link(absent).Get(ctx)
	for i, err := range []error{getErr, reader.Has(ctx, made), reader.Has(ctx, "a/records/1"), writer.Copy(ctx, absent, kept)} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("case %d: got %v, want no such blob", i, err)
		}
	}

	var puts errgroup.Group
	puts.SetLimit(8)
	for i := range many {
		puts.Go(func() error { return writer.Link(store.Name("b", store.Claims, strconv.Itoa(i))).Put(ctx, nil) })
	}
	must(t, puts.Wait())
	entries, err := reader.List(ctx)
	if err != nil || len(entries) != many+2 || entries[0].Blob != kept || time.Since(entries[0].Written).Abs() > time.Hour {
		t.Errorf("got %d entries, beginning with %v (%v), want %d", len(entries), entries[:min(1, len(entries))], err, many+2)
	}
}

func TestAFolderKeepsBlobs(t *testing.T) {
	client, _ := start(t, t.TempDir())
	keepsBlobs(t, client, client, 10)
}

func TestAStopFinishesAnUpload(t *testing.T) {
	dir := t.TempDir()
	client, command := start(t, dir)
	reader, writer := io.Pipe()
	var upload errgroup.Group
	upload.Go(func() error { return client.Link("a/outputs/f").Put(t.Context(), reader) })
	fmt.Fprint(writer, "begun ")
	testenv.Eventually(t, func() error {
		if files, _ := os.ReadDir(filepath.Join(dir, "scratch")); len(files) == 0 {
			return errors.New("the upload has not begun")
		}
		return nil
	})
	must(t, command.Process.Signal(syscall.SIGTERM))
	testenv.Eventually(t, func() error {
		if response, err := http.Get(client.URL + "/healthz"); err == nil {
			return errors.Join(errors.New("it still listens"), response.Body.Close())
		}
		return nil
	})
	fmt.Fprint(writer, "and ended")
	must(t, errors.Join(writer.Close(), upload.Wait(), command.Wait()))
	client, _ = start(t, dir)
	wantBlob(t, client, "a/outputs/f", "begun and ended")
}

func TestReplicasShareABucket(t *testing.T) {
	env := seaweed.Start(t, "127.0.0.1", "functions")
	one, _ := start(t, t.TempDir(), append(env, "ROUSE_S3=s3://functions/of rouse/")...)
	two, _ := start(t, t.TempDir(), append(env, "ROUSE_S3=s3://functions/of rouse")...)
	keepsBlobs(t, one, two, 1005) // a page has 1,000

	neighbour, _ := start(t, t.TempDir(), append(env, "ROUSE_S3=s3://functions/of")...)
	if entries, err := neighbour.List(t.Context()); err != nil || len(entries) > 0 {
		t.Errorf("another prefix has %d blobs (%v)", len(entries), err)
	}
	for _, wrong := range []string{"ROUSE_S3=s3://absent", "AWS_SECRET_ACCESS_KEY=wrong"} {
		if said, err := command(t, t.TempDir(), append(env, "ROUSE_S3=s3://functions", wrong)...).CombinedOutput(); err == nil || !strings.Contains(string(said), "check ROUSE_S3") {
			t.Errorf("%s gave %v, want a store that does not start: %s", wrong, err, said)
		}
	}
}
