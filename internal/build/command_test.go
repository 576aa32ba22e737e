package build

import (
	"fmt"
	"os/exec"
	"testing"
)

func TestTheLastCommandOfALineTakesTheShellsPlace(t *testing.T) {
	const report = `sh -c 'echo $$ $A'`
	for line, replaces := range map[string]bool{
		"A=a " + report: true, `export A="a"; cd / && ` + report + " 2>&1": true, "A=${B:-a} C= " + report + " ": true,
		"A=a exec " + report: true, "A=a " + report + " | cat": false, "if true; then A=a " + report + " | cat; fi": false,
		"{ A=a " + report + " | cat; }": false,
	} {
		command := exec.Command("sh", "-c", withExec(line))
		output, err := command.Output()
		var pid int
		var value string
		if _, scanErr := fmt.Sscan(string(output), &pid, &value); err != nil || scanErr != nil || value != "a" || replaces != (pid == command.Process.Pid) {
			t.Errorf("%s became %s, and gave %q, %v", line, withExec(line), output, err)
		}
	}
}
