//go:build linux && !cluster

package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"rouse.dev/rouse/internal/testenv"
)

// buildDeb has GoReleaser make the release for this kind of machine alone.
func buildDeb(t *testing.T) string {
	var config map[string]any
	text, err := os.ReadFile("../../.goreleaser.yaml")
	testenv.Must(t, errors.Join(err, yaml.Unmarshal(text, &config)))
	dir, build := t.TempDir(), config["builds"].([]any)[0].(map[string]any)
	config["dist"], build["goos"], build["goarch"] = dir+"/dist", []string{"linux"}, []string{runtime.GOARCH}
	config["archives"].([]any)[0].(map[string]any)["formats"] = []string{"tar"} // as nothing here reads them
	config["nfpms"].([]any)[0].(map[string]any)["deb"] = map[string]string{"compression": "zstd"}
	text, err = yaml.Marshal(config)
	testenv.Must(t, errors.Join(err, os.WriteFile(dir+"/config.yaml", text, 0o600)))
	cmd := exec.Command(testenv.Tool(t, "goreleaser"), "release", "--snapshot", "--config", dir+"/config.yaml")
	cmd.Dir = "../.."
	output, err := cmd.CombinedOutput()
	debs, _ := filepath.Glob(dir + "/dist/*.deb")
	if err != nil || len(debs) != 1 {
		t.Fatalf("%v, and %v:\n%s", err, debs, output)
	}
	return debs[0]
}

// The test plays systemd, from what the unit says. What dpkg writes stays in a mount namespace.
func TestTheDebServesAFunctionAndKeepsItThroughAnUpgrade(t *testing.T) {
	needContainers(t)
	testenv.Tool(t, "dpkg")
	testenv.Tool(t, "python3")
	t.Parallel()
	deb, s := buildDeb(t), newServer(t.TempDir())
	u := &user{t, s, "default"}
	holder := exec.Command("sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	testenv.Start(t, holder)
	shell := func(script string) *exec.Cmd {
		cmd := exec.Command("nsenter", "--mount", "--target", strconv.Itoa(holder.Process.Pid), "--wd="+s.dir, "sh", "-ec", script, "sh", deb)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir}
		return cmd
	}
	run := func(script string) string {
		t.Helper()
		output, err := shell(script).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, output)
		}
		return string(output)
	}
	run(`cd "$HOME"; mkdir data; mount -t tmpfs run /run
		for top in etc usr var; do mkdir $top $top.work; mount -t overlay -o lowerdir=/$top,upperdir=$top,workdir=$top.work overlay /$top; done
		mkdir -p /var/lib/rouse; mount --bind data /var/lib/rouse
		dpkg --install --force-depends "$1"; test -L /etc/systemd/system/multi-user.target.wants/rouse.service`)
	flags := strings.Join(s.args[3:], " ")
	run(fmt.Sprintf(`echo 'ROUSE_FLAGS="%s"' >>/etc/rouse/rouse.env`, flags))

	start := func() {
		t.Helper()
		notices, err := net.ListenPacket("unixgram", fmt.Sprint("@rouse-", s.address))
		u.must(err)
		defer func() { _ = notices.Close() }()
		s.cmd = shell(`unit() { sed -n "s/^$1=-\?//p" /lib/systemd/system/rouse.service; }; . "$(unit EnvironmentFile)"; eval "exec $(unit ExecStart)" 2>>"$HOME/log"`)
		s.cmd.Env = append(s.cmd.Env, "NOTIFY_SOCKET="+notices.LocalAddr().String())
		u.must(errors.Join(s.cmd.Start(), notices.SetDeadline(time.Now().Add(2*time.Minute))))
		notice := make([]byte, 64)
		n, _, err := notices.ReadFrom(notice)
		if string(notice[:n]) != "READY=1" {
			t.Fatalf("systemd is told %q (%v):\n%s", notice[:n], err, s.log())
		}
	}
	t.Cleanup(func() { u.must(s.finish()) })
	start()
	u.must(os.WriteFile(s.dir+"/greet.py", []byte(returning("'Hello!'")), 0o644))
	contains(t, run(`/usr/bin/rouse version; /usr/bin/rouse deploy "$HOME/greet.py"`), "SNAPSHOT", "http://greet.default.localhost")
	equal(t, "the answer", u.get("greet", "/"), "Hello!")

	run(`dpkg --install --force-depends "$1"`)
	contains(t, run("cat /etc/rouse/rouse.env"), flags)
	u.must(s.stop())
	start()
	equal(t, "the answer after the upgrade", u.get("greet", "/"), "Hello!")
	u.must(s.stop())
	run(`dpkg --purge rouse; test ! -e /usr/bin/rouse; test ! -L /etc/systemd/system/multi-user.target.wants/rouse.service; test -d /var/lib/rouse/etcd`)
}
