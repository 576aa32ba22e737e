package backend_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/testenv"
)

// A witness tells when the processes that run `tool hold` have begun and ended.
type witness struct {
	*net.TCPListener
	rig *rig
}

func (r *rig) witness() witness {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	r.Cleanup(func() { _ = listener.Close() })
	return witness{listener, r}
}

func (w witness) untilBegun() (untilEnded func()) {
	w.rig.Helper()
	deadline := time.Now().Add(90 * time.Second)
	w.rig.must(w.SetDeadline(deadline))
	conn, err := w.Accept()
	w.rig.must(err)
	w.rig.Cleanup(func() { _ = conn.Close() })
	return func() {
		w.rig.Helper()
		w.rig.must(conn.SetDeadline(deadline))
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, os.ErrDeadlineExceeded) {
			w.rig.Error("a process lives on")
		}
	}
}

func TestChildrenEndWithTheirProgram(t *testing.T) {
	r := newRig(t, openProcesses)
	i, w := r.start(function("")), r.witness()
	for _, end := range []func(){func() { _, _ = i.try("exit", "") }, func() { i.Stop(t.Context()) }} {
		i.untilAnswer("spawn", "hold,"+w.Addr().String(), "spawned")
		untilEnded := w.untilBegun()
		end()
		untilEnded()
	}
	if left, _ := filepath.Glob(r.data + "/run/*/*"); len(left) > 0 {
		t.Errorf("the instance has left %v", left)
	}
}

func TestAPortIsKeptFromOthersWhileItsProgramExists(t *testing.T) {
	r := newRig(t, openProcesses)
	i := r.start(function(""))
	port, err := strconv.Atoi(i.ask("expand", "$PORT"))
	if r.must(err); port <= 60999 {
		t.Errorf("Linux may give port %d to any socket", port)
	}
	claim := func() error {
		conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			return err
		}
		return conn.Close()
	}
	if claim() == nil {
		t.Error("another server can take the port")
	}
	i.Stop(t.Context())
	testenv.Eventually(t, claim)
}

// platform runs an instance and a build, whose children hold on to the address, until it is killed.
func platform(address string) (err error) {
	r, script := &rig{}, []string{"sh", "-c", "trap '' HUP TERM; tool hold " + address + " & wait"}
	dir, err := os.Getwd()
	if err := errors.Join(err, r.lay(dir)); err != nil {
		return err
	}
	if r.runner, err = openProcesses(r); err != nil {
		return err
	}
	revision := function("")
	revision.Spec.Containers[0].Command = script
	r.Launcher(revision, r, func() time.Duration { return time.Hour }).Start(true, func(backend.State) {})
	w, err := r.workshop(context.Background(), "")
	if err != nil {
		return err
	}
	return w.Run(context.Background(), script, nil, io.Discard)
}

func TestInstancesAndBuildsEndWithAKilledPlatform(t *testing.T) {
	r := newRig(t, openProcesses)
	w := r.witness()
	server := exec.CommandContext(t.Context(), r.host+"/bin/"+toolName, "platform", w.Addr().String())
	server.Dir, server.Stderr = t.TempDir(), os.Stderr
	r.must(server.Start())
	one, other := w.untilBegun(), w.untilBegun()
	r.must(server.Process.Kill())
	_ = server.Wait()
	one()
	other()
}

func TestWhatNeedsContainersIsRefusedWithTheRemedy(t *testing.T) {
	r := newRig(t, openProcesses)
	image := function("image: example.com/app")
	image.Status.ContainerStatuses[0].ImageDigest = "example.com/app@sha256:0"
	r.contains(r.start(image).until(backend.Failed).Message, "example.com/app needs containers, and the server has process isolation: run `sudo rouse up`")
	nested := function("volumeMounts: [{name: secret, mountPath: /a/b}, {name: secret, mountPath: /a}]")
	r.contains(r.start(nested).until(backend.Failed).Message, "the mount /a/b lies inside /a")
}

func TestWhatIsNotHonouredIsSaidOnce(t *testing.T) {
	r := newRig(t, openProcesses)
	revision := function("resources: {limits: {memory: 1Gi}}, volumeMounts: [{name: secret, mountPath: /login}]")
	revision.Spec.SecurityContext.RunAsUser = new(int64(os.Getuid() + 1))
	i := r.start(revision)
	i.until(backend.Ready)
	_, _ = i.try("exit", "")
	i.untilAnswer("read", "code", "code")
	i.Stop(t.Context())
	files, _ := filepath.Glob(r.data + "/logs/*/*/*")
	var log []byte
	for _, file := range files {
		content, _ := os.ReadFile(file)
		log = append(log, content...)
	}
	want := fmt.Sprintf("Under process isolation limits are not enforced; the program runs as the server's user (%d); /login is at $ROUSE_ROOT/login.", os.Getuid())
	if strings.Count(string(log), want) != 1 {
		t.Errorf("want %q once in the log:\n%s", want, log)
	}
}
