package cli_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/backup"
	"rouse.dev/rouse/internal/backup/archive"
	"rouse.dev/rouse/internal/cli"
	"rouse.dev/rouse/internal/function/routes"
)

func TestABackupThatFailsSaysWhyAndKeepsTheLastOne(t *testing.T) {
	t.Parallel()
	halfWay := func(then func() error) http.Handler {
		return backup.Handler(func(_ context.Context, to io.Writer) error {
			noise := make([]byte, 1<<20)
			_, _ = rand.Read(noise)
			return errors.Join(check(archive.NewWriter(to, archive.Header{})).Bytes("claims/noise", noise), then())
		})
	}
	for says, handler := range map[string]http.Handler{
		"use the cluster's own backup":  http.NotFoundHandler(),
		"is starting":                   backup.Handler(func(context.Context, io.Writer) error { return errors.New("it is starting") }),
		"finish the backup: a bad disk": halfWay(func() error { return errors.New("a bad\ndisk") }),
		"cut short":                     halfWay(func() error { return nil }),
		"the backup has failed":         halfWay(func() error { panic(http.ErrAbortHandler) }),
	} {
		mux := http.NewServeMux()
		mux.Handle(backup.Path, handler)
		mux.HandleFunc(routes.Runtimes, func(http.ResponseWriter, *http.Request) {})
		server := httptest.NewServer(mux)
		config, file := filepath.Join(t.TempDir(), "kubeconfig"), filepath.Join(t.TempDir(), "backup")
		text := fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", server.URL)
		check(0, errors.Join(os.WriteFile(config, []byte("---\n"+text), 0o600), os.WriteFile(file, []byte("the last one"), 0o600)))

		var said bytes.Buffer
		status := cli.RunAs(t.Context(), "rouse", []string{"backup", file, "--kubeconfig", config}, nil, &said, &said)
		server.Close()
		if left := check(os.ReadDir(filepath.Dir(file))); status != 1 || !strings.Contains(said.String(), says) || len(left) != 1 || string(check(os.ReadFile(file))) != "the last one" {
			t.Errorf("want a failure with %q and the old file alone, got %d and %v: %s", says, status, left, &said)
		}
	}
}
