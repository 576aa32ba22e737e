//go:build linux

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A process is its folder in /proc.
type process string

func (s *server) process() process { return process("/proc/" + strconv.Itoa(s.cmd.Process.Pid)) }

func (p process) read(file string) []byte {
	text, _ := os.ReadFile(filepath.Join(string(p), file))
	return text
}

func (p process) children() (all []process) {
	lists, _ := filepath.Glob(string(p) + "/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			all = append(all, process("/proc/"+pid))
		}
	}
	return all
}

// busyChildren leaves out those that are parked before a program's exec.
func (s *server) busyChildren() (n int) {
	for _, child := range s.process().children() {
		if !bytes.HasSuffix(child.read("cmdline"), []byte("\x00init\x00")) {
			n++
		}
	}
	return n
}

// memory returns a line of smaps_rollup, in MiB.
func (p process) memory(line string) float64 {
	match := regexp.MustCompile(`\n` + line + `:\s+(\d+) kB`).FindSubmatch(p.read("smaps_rollup"))
	if match == nil {
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes / 1024
}

// cpu returns the time that the process and all of its children have used, to a hundredth of a second each.
func (p process) cpu() (spent time.Duration) {
	stat := p.read("stat")
	if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 14 {
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			spent += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	for _, child := range p.children() {
		spent += child.cpu()
	}
	return spent
}

// memoryOf returns a line of smaps_rollup, in MiB, for each process of a program.
func memoryOf(line, program string) (found samples) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if p := process(folder); strings.TrimSuffix(string(p.read("cmdline")), "\x00") == program {
			found = append(found, p.memory(line))
		}
	}
	return found
}
