package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWhichKubeconfigIsRead(t *testing.T) {
	dir := t.TempDir()
	own, damaged, absent := filepath.Join(dir, "own"), filepath.Join(dir, "damaged"), filepath.Join(dir, "absent")
	for path, text := range map[string]string{own: "contexts: [{name: rouse, context: {cluster: rouse}}]", damaged: "["} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		flags    clientFlags
		env, own string
		want     []string
	}{
		"the flag comes first":              {clientFlags{kubeconfig: "flag"}, "env", own, []string{"flag"}},
		"then the variable's list":          {clientFlags{}, "a:b", own, []string{"a", "b"}},
		"then the data folder":              {clientFlags{}, "", own, []string{own}},
		"then the home folder":              {clientFlags{}, "", absent, []string{"home"}},
		"a damaged file is not passed over": {clientFlags{}, "", damaged, []string{damaged}},
		"a context of the data folder":      {clientFlags{context: "rouse"}, "", own, []string{own}},
		"a context from elsewhere":          {clientFlags{context: "prod"}, "", own, []string{"home"}},
	} {
		if got := c.flags.rules(c.env, c.own, "home").GetLoadingPrecedence(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
