//go:build linux

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"rouse.dev/rouse/internal/image/pack"
)

const gatewayAddress = "127.0.0.1:8080"

type server struct {
	dir string
	cmd *exec.Cmd
}

// startServer returns a server that has the example's image.
func startServer() (*server, error) {
	var archive bytes.Buffer
	if err := pack.Binary(&archive, "dev.local/hello", *helloPath, pack.Options{}); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rouse-bench")
	if err != nil {
		return nil, err
	}
	s := &server{dir, exec.Command(*rousePath, "up", "--data", dir, "--http", gatewayAddress)}
	var log bytes.Buffer
	s.cmd.Stderr, s.cmd.SysProcAttr = &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stdout, err := s.cmd.StdoutPipe()
	if err = errors.Join(err, s.cmd.Start()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		return nil, errors.Join(s.stop(), errors.New(log.String()))
	}
	if err := s.rouse(&archive, "image", "load", "-"); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func (s *server) stop() error {
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait(), os.RemoveAll(s.dir))
}

func (s *server) rouse(stdin io.Reader, args ...string) error {
	cmd := exec.Command(*rousePath, append(args, "--kubeconfig", filepath.Join(s.dir, "kubeconfig"))...)
	cmd.Stdin = stdin
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("rouse %s: %w: %s", args[0], err, output)
	}
	return nil
}

// deploy makes Services of the example, with annotations in YAML's flow style.
func (s *server) deploy(annotations string, names ...string) error {
	return s.rouse(strings.NewReader(manifest(annotations, "containers: [{image: dev.local/hello}]", names)), "apply", "-f", "-")
}

func manifest(annotations, spec string, names []string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: %s}\n"+
			"spec: {template: {metadata: {annotations: {%s}}, spec: {%s}}}\n", name, annotations, spec)
	}
	return text.String()
}

// children counts the server's child processes: those parked before a program's exec, and the rest.
func (s *server) children() (parked, others int) {
	lists, _ := filepath.Glob("/proc/" + strconv.Itoa(s.cmd.Process.Pid) + "/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); bytes.HasSuffix(command, []byte("\x00init\x00")) {
				parked++
			} else {
				others++
			}
		}
	}
	return parked, others
}
