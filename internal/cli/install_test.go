package cli_test

import (
	"path/filepath"
	"testing"

	"rouse.dev/rouse/internal/kustomize"
)

// It is not parallel, since Kustomize keeps its schema in global variables.
func TestInstallPrintsTheKustomizeBase(t *testing.T) {
	u := user{T: t}
	base := string(check(kustomize.Build("../../deploy")))
	const line = "install --image dev.local/rouse:latest --dry-run"
	for _, args := range []string{"=client", "", " --kubeconfig " + filepath.Join(t.TempDir(), "absent")} {
		if out := u.runs(line + args); out.stdout.String() != base {
			t.Errorf("%s prints other objects than the base has", line+args)
		}
	}
	u.runs(line).says("checked by no cluster")
}

func TestInstallRefusals(t *testing.T) {
	u := newUser(t)
	u.fails("install --image a.io/b").says("leave out -n")
	u = u.in("")
	u.fails("install --image a.io/b").says("server of `rouse up`")
	u.fails("install --uninstall").says("server of `rouse up`")
	u.fails("install --dry-run=client").says("needs --image")
	u.fails("install --uninstall --domain example.com").says("leave them out")
	u.fails("install --replicas 0 --s3 code").says("--replicas cannot be 0", `--s3 cannot be "code"`).omits("rouse up")
}
