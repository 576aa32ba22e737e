package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/build/language"
)

func TestAToolchainIsRememberedUntilItChanges(t *testing.T) {
	program := filepath.Join(t.TempDir(), "toy")
	table, err := language.Extend(map[string]string{
		"toy":    fmt.Sprintf(`files: {find.sh: 'echo version $(cat %[1]s); echo program %[1]s; echo mount /absent; echo build-env A=b c'}`, program),
		"absent": `files: {find.sh: 'echo no toy on PATH >&2; false'}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	finder := NewFinder(func() language.Table { return table })
	find := func(version string) *Toolchain {
		if version != "" {
			_ = os.WriteFile(program, []byte(version), 0o600)
		}
		found, err := finder.Find(t.Context(), Registry+"toy@sha256:old")
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	first := find("1.0")
	if find("") != first || len(first.Run.Mounts)+len(first.Run.Env) > 0 || !slices.Equal(first.Build.Env, []string{"A=b c"}) || !slices.Equal(first.Run.Path(), []string{filepath.Dir(program)}) {
		t.Errorf("found %+v", first)
	}
	if second := find("1.10"); second.Version != "1.10" || second.Digest() == first.Digest() {
		t.Errorf("after an upgrade, found %+v", second)
	}
	if _, err := finder.Pin(t.Context(), Registry+"absent"); err == nil || !strings.Contains(err.Error(), "no toy on PATH") {
		t.Errorf("an absent toolchain gives %v", err)
	}
}

func TestAToolThatIsAddedIsSeenAtTheNextLook(t *testing.T) {
	dir := t.TempDir()
	table, err := language.Extend(map[string]string{"toy": `files: {find.sh: 'for tool in ` + dir + `/*; do echo program $tool; done'}`})
	if err != nil {
		t.Fatal(err)
	}
	finder := NewFinder(func() language.Table { return table })
	var found []*Toolchain
	for _, tool := range []string{"compiler", "", "installer"} {
		_ = os.WriteFile(filepath.Join(dir, tool), nil, 0o600)
		next, err := finder.FindSince(t.Context(), Registry+"toy", time.Now())
		if found = append(found, next); err != nil {
			t.Fatal(err)
		}
	}
	if found[1] != found[0] || len(found[2].Build.Programs) != 2 {
		t.Errorf("found %+v, %+v and %+v", found[0], found[1], found[2])
	}
}
