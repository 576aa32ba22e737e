package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/platform"
)

const autoIsolation, processIsolation = "auto", string(platform.Processes)

// needsContainers reports whether the flags rule plain processes out.
func (f upFlags) needsContainers() (bool, error) {
	var needy string
	if f.runtimeImages {
		needy = "--runtime-images"
	} else if len(f.ociRuntimes) > 0 {
		needy = "--oci-runtime"
	}
	switch {
	case f.isolation == string(platform.Containers):
		return true, nil
	case f.isolation != autoIsolation && f.isolation != processIsolation:
		return false, fmt.Errorf("--isolation is %q, but must be auto, container or process", f.isolation)
	case f.isolation == processIsolation && needy != "":
		return false, fmt.Errorf("%s needs containers: leave it out, or use --isolation container", needy)
	}
	return needy != "", nil
}

// chooseIsolation also returns what the user is told of the choice.
func (f upFlags) chooseIsolation(cmd *cobra.Command) (_ platform.Isolation, notice string, _ error) {
	needed, err := f.needsContainers()
	if err != nil {
		return "", "", err
	}
	var obstacle error
	if f.isolation != processIsolation {
		if obstacle = platform.CheckContainers(); obstacle == nil {
			return platform.Containers, "Isolation: container. Each instance and build has its own files, processes and network.\n", nil
		} else if needed {
			return "", "", obstacle
		}
	}
	user := "you"
	if os.Geteuid() == 0 {
		user = "root"
	}
	notice = fmt.Sprintf("Isolation: process. Functions and their builds run as %s, with all of your files and network and no limits, so deploy only code that you trust. Images do not run.\n", user)
	if obstacle != nil {
		notice += fmt.Sprintf("Containers are not used because %v.\n", obstacle)
	}
	for _, name := range []string{"subnet", "host-port"} {
		if cmd.Flags().Changed(name) {
			notice += fmt.Sprintf("Warning: --%s has no effect under process isolation, where instances share this machine's network.\n", name)
		}
	}
	return platform.Processes, notice, nil
}
