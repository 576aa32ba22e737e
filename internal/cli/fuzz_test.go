package cli

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

// What has been read comes out the same when it is written in double quotes and read again.
func FuzzEnvFile(f *testing.F) {
	f.Add([]byte("# note\nexport A=1 # note\nB='two\nlines'\r\nC=\"\\n\\\"\\$\\x\"\nD="))
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\r", `\r`)
	f.Fuzz(func(t *testing.T, file []byte) {
		values, err := parseEnvFile(file)
		if err != nil {
			return
		}
		var written bytes.Buffer
		for key, value := range values {
			fmt.Fprintf(&written, "%s=\"%s\"\n", key, quote.Replace(string(value)))
		}
		if again, err := parseEnvFile(written.Bytes()); err != nil || !reflect.DeepEqual(again, values) {
			t.Errorf("%q comes back as %q, with error %v", values, again, err)
		}
	})
}

// Input gives an error or objects, and each of those has a kind.
func FuzzManifests(f *testing.F) {
	f.Add([]byte("apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n---\n"))
	f.Add([]byte(`{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"a/v1","kind":"B"}]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		read, err := manifestFlags{files: []string{"-"}}.read(t.Context(), bytes.NewReader(input))
		if (err == nil) == (len(read) == 0) {
			t.Fatalf("got %d objects, with error %v", len(read), err)
		}
		for _, m := range read {
			if m.GetKind() == "" {
				t.Errorf("%v has no kind", m.Object)
			}
		}
	})
}

// Shares that are taken add up to 100.
func FuzzShares(f *testing.F) {
	f.Add("a-00001=beta", "beta=10% @latest=90")
	f.Fuzz(func(t *testing.T, tag, pairs string) {
		var s split
		if _ = s.tag(tag); s.assign(strings.Fields(pairs)) != nil {
			return
		}
		var total int64
		for _, target := range s.pruned() {
			total += share(target)
		}
		if total != 100 {
			t.Errorf("the shares add up to %d", total)
		}
	})
}
