// Report reads the output of `go test -json`. It prints a line for each package, the output of
// the tests that failed, and last the tests that were skipped, by reason.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
)

type event struct {
	Action, Package, Test, Output string
	Elapsed                       float64
}

var logged = regexp.MustCompile(`(?m)^\s+\S+\.go:\d+: (.*)$`)

func main() {
	output, skipped, failed := map[[2]string]string{}, map[string][]string{}, false
	for events := json.NewDecoder(os.Stdin); ; {
		var e event
		if err := events.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		key := [2]string{e.Package, e.Test}
		switch {
		case e.Action == "build-output":
			fmt.Print(e.Output)
		case e.Action == "output" && !strings.HasPrefix(e.Output, "=== "):
			output[key] += e.Output
		case e.Action == "fail":
			failed = true
			// A crash or a timeout is told as the output of a test that never ends.
			for other, text := range output {
				if other == key || e.Test == "" && other[0] == e.Package {
					fmt.Print(text)
					delete(output, other)
				}
			}
		case e.Action == "pass" && e.Test == "":
			fmt.Printf("ok  %s  %.1fs\n", e.Package, e.Elapsed)
		case e.Action == "skip" && e.Test != "":
			reason := "no reason given"
			if lines := logged.FindAllStringSubmatch(output[key], -1); lines != nil {
				reason = lines[len(lines)-1][1]
			}
			skipped[reason] = append(skipped[reason], path.Base(e.Package)+"."+e.Test)
		}
		if e.Action == "pass" || e.Action == "skip" {
			delete(output, key)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Printf("\nSkipped, as each %s:\n  %s\n", reason, strings.Join(skipped[reason], "\n  "))
	}
	if failed || len(skipped) > 0 && os.Getenv("CI") != "" {
		os.Exit(1)
	}
}
