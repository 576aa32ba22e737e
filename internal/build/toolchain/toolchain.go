// Package toolchain finds the compilers and interpreters that the machine has.
//
// A runtime's find.sh runs on the host, with the server's user and environment. It fails, and says
// why, if there is no toolchain. Otherwise it prints lines of a word and a value:
//
//	version 3.11.7    the toolchain's version
//	program PATH      a program that goes on the PATH of builds and instances
//	mount PATH        a file or folder that builds and instances need
//	env NAME=VALUE    a variable for builds and instances
//	build-program, build-mount, build-env    the same, for builds alone
package toolchain

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Registry begins the image of a revision that runs on the host's toolchain. The runtime's name follows.
const Registry = "host.rouse.local/"

const findTimeout = 30 * time.Second

// Runtime returns the runtime that an image of the Registry names, pinned or not.
func Runtime(image string) (name string, ok bool) {
	name, ok = strings.CutPrefix(image, Registry)
	name, _, _ = strings.Cut(name, "@")
	return name, ok
}

// Needs are what a toolchain asks of the place where it runs. The paths are absolute.
type Needs struct {
	// Programs must be found on PATH by their last element, ahead of any other of that name. They
	// may be links.
	Programs []string
	// Mounts are files and folders, perhaps links, perhaps inside each other.
	Mounts []string
	Env    []string
}

// A Toolchain is one language's tools on the host. It must not be changed.
type Toolchain struct {
	Version string
	// Build includes Run.
	Run, Build Needs
}

// Path returns the folders of the programs, in order.
func (n Needs) Path() (dirs []string) {
	for _, program := range n.Programs {
		if dir := filepath.Dir(program); !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// Digest tells toolchains apart whose output may differ. It leaves out settings such as mirrors.
func (t *Toolchain) Digest() string {
	text, _ := json.Marshal([]any{t.Version, t.Build.Programs, runtime.GOOS, runtime.GOARCH})
	return fmt.Sprintf("sha256:%x", sha256.Sum256(text))
}

// Probe runs a find.sh. Its error says what is missing.
func Probe(ctx context.Context, script string) (*Toolchain, error) {
	ctx, cancel := context.WithTimeout(ctx, findTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	// A project's folder may pin other versions, through files such as .python-version and go.mod.
	command.Dir, command.WaitDelay = "/", time.Second
	output, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return nil, errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("its find.sh failed: %w", err)
	}
	return Parse(string(output)), nil
}

// Parse reads the output of a find.sh. It leaves out the paths that do not exist.
func Parse(output string) *Toolchain {
	t := &Toolchain{}
	for line := range strings.Lines(output) {
		word, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		word, buildOnly := strings.CutPrefix(word, "build-")
		if word == "version" {
			t.Version = value
		}
		if t.Build.add(word, value); !buildOnly {
			t.Run.add(word, value)
		}
	}
	return t
}

func (n *Needs) add(word, value string) {
	_, err := os.Stat(value)
	switch exists := err == nil && filepath.IsAbs(value); {
	case word == "program" && exists:
		n.Programs = append(n.Programs, filepath.Clean(value))
	case word == "mount" && exists:
		n.Mounts = append(n.Mounts, filepath.Clean(value))
	case word == "env" && strings.Contains(value, "="):
		n.Env = append(n.Env, value)
	}
}
