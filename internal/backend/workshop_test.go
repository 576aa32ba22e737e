package backend_test

import (
	"context"
	"os"
	"testing"
)

func TestAWorkshopRunsStepsOnItsTwoFolders(t *testing.T) {
	t.Setenv("OF_THE_SERVER", "leaked")
	onBoth(t, func(r *rig) {
		w := r.openWorkshop(r.Context(), `volumeMounts: [{name: secret, mountPath: /login}],
    env: [{name: B, value: own}, {name: C, value: own}, {name: HOME, value: /absent}]`)
		r.must(os.MkdirAll(r.data+"/code/deep/\xff", 0o755))
		r.must(os.WriteFile(r.data+"/code/deep/\xff/source", []byte("old "), 0o644))
		r.equal("a step", r.sh(w, `set -e; for f in deep/*/source; do echo new >>"$f"; done; cat deep/*/source >"$KUBELESS_INSTALL_VOLUME/built"
			echo kept >"$ROUSE_CACHE/kept"; : >"$HOME/file"; : >"$TMPDIR/file"`), "")
		for path, want := range map[string]string{"/code/built": "old new\n", "/cache/kept": "kept\n"} {
			got, _ := os.ReadFile(r.data + path)
			r.equal(path, string(got), want)
		}
		r.equal("variables", r.sh(w, `echo "$A,$B,$C,$MIRROR,$PORT$K_REVISION$OF_THE_SERVER"; test -d "$ROUSE_CACHE"`, "C=$(step)", "ROUSE_CACHE=/absent"), "toolchain,own,$(step),near,\n")
		r.equal("the toolchain and a volume", r.sh(w, `tool read `+r.host+`/compiler; cat "$ROUSE_ROOT/login/key"`), "compilerfirst")
		r.equal("a failure", r.sh(w, "echo wrong >&2; exit 7"), "wrong\n[exited with code 7]")
		r.equal("a step that leaves a child", r.sh(w, "sleep 100000 &"), "")
	})
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestEitherContextEndsAStep(t *testing.T) {
	onBoth(t, func(r *rig) {
		args := []string{"sh", "-c", "trap '' TERM; sleep 100000 & echo begun; wait"}
		whole, cancelWhole := context.WithCancel(r.Context())
		defer cancelWhole()
		step, cancelStep := context.WithCancel(r.Context())
		defer cancelStep()
		w := r.openWorkshop(whole, "")
		for _, err := range []error{w.Run(step, args, nil, cancelOnWrite(cancelStep)), w.Run(r.Context(), args, nil, cancelOnWrite(cancelWhole))} {
			if err == nil {
				r.Fatal("a step that was killed has succeeded")
			}
			r.equal("the error", err.Error(), "was stopped: context canceled")
		}
	})
}
