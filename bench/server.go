//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/image/pack"
)

type server struct {
	dir, gateway string
	flags        []string
	cmd          *exec.Cmd
	log          bytes.Buffer
}

// newServer takes a number that no other running server has.
func newServer(number int, flags ...string) (*server, error) {
	dir, err := os.MkdirTemp("", "rouse-bench")
	address := fmt.Sprintf("127.0.0.%d", 1+number)
	s := &server{dir: dir, gateway: address + ":8080"}
	s.flags = append([]string{
		"up", "--isolation", "container", "--data", dir, "--http", s.gateway, "--api", address + ":6443", "--admin", address + ":8081",
		"--subnet", fmt.Sprintf("10.%d.0.0/16", 231+number),
	}, flags...)
	return s, err
}

// startServer returns a server that has the programs' images.
func startServer(number int, flags ...string) (*server, error) {
	s, err := newServer(number, flags...)
	if err != nil {
		return nil, err
	}
	err = s.start()
	for _, program := range []string{helloPath, napPath} {
		var archive bytes.Buffer
		if err == nil {
			err = errors.Join(pack.Binary(&archive, "dev.local/"+filepath.Base(program), program, pack.Options{}), s.rouse(&archive, "image", "load", "-"))
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

// start returns when the server has said that it is ready.
func (s *server) start() error {
	s.cmd = exec.Command(*rousePath, s.flags...)
	s.cmd.Stderr, s.cmd.SysProcAttr = &s.log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stdout, err := s.cmd.StdoutPipe()
	if err = errors.Join(err, s.cmd.Start()); err != nil {
		return err
	}
	_, err = bufio.NewReader(stdout).ReadString('\n')
	return err
}

func (s *server) halt() error {
	if s.cmd.Process == nil || s.cmd.ProcessState != nil {
		return nil
	}
	if err := errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait()); err != nil {
		return fmt.Errorf("%w: %s", err, &s.log)
	}
	return nil
}

func (s *server) stop() error { return errors.Join(s.halt(), os.RemoveAll(s.dir)) }

func (s *server) kubeconfig() string { return filepath.Join(s.dir, "kubeconfig") }

func (s *server) rouse(stdin io.Reader, args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, *rousePath, append(args, "--kubeconfig", s.kubeconfig())...)
	cmd.Stdin = stdin
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("rouse %s: %w: %s", args[0], err, output)
	}
	return nil
}

// apply returns when the objects are ready.
func (s *server) apply(manifests string) error {
	return s.rouse(strings.NewReader(manifests), "apply", "-f", "-")
}

// awaitSleep returns when no program runs, and the server has been done with runc for a second.
func (s *server) awaitSleep() error {
	since := time.Now()
	return await("the services to go to sleep", func() bool {
		if time.Sleep(quiet); s.busyChildren() > 0 {
			since = time.Now()
		}
		return time.Since(since) > time.Second
	})
}
