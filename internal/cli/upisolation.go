package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"rouse.dev/rouse/internal/platform"
)

const autoIsolation = "auto"

// chooseIsolation also returns what the user is told of the choice.
func (f upFlags) chooseIsolation(cmd *cobra.Command) (_ platform.Isolation, notice string, _ error) {
	var obstacle error
	var needy string // a flag that needs containers
	if f.runtimeImages {
		needy = "--runtime-images"
	} else if len(f.ociRuntimes) > 0 {
		needy = "--oci-runtime"
	}
	switch asked := platform.Isolation(f.isolation); asked {
	case autoIsolation, platform.Containers:
		if obstacle = platform.CheckContainers(); obstacle == nil {
			return platform.Containers, "Isolation: container. Each instance and build has its own files, processes and network.\n", nil
		}
		if asked == platform.Containers || needy != "" {
			return "", "", obstacle
		}
	case platform.Processes:
		if needy != "" {
			return "", "", fmt.Errorf("%s needs containers: leave it out, or use --isolation container", needy)
		}
	default:
		return "", "", fmt.Errorf("--isolation is %q, but must be auto, container or process", f.isolation)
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
