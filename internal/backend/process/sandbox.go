package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/backend/volume"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/disk"
	"rouse.dev/rouse/internal/workload"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

// A sandbox is a private folder, with an instance's volumes.
type sandbox struct {
	backend *Backend
	pod     workload.Pod
	dir     string
	volumes *volume.Set
	slots   []slot        // the init containers first
	port    atomic.Uint32 // of the serving container's latest run
}

// A slot is one container of the spec.
type slot struct {
	spec  *corev1.Container
	needs toolchain.Needs
	// root stands in for /, and code, if not empty, for supervise.CodeDir.
	root, code string
}

// NewSandbox refuses every image but the host's toolchains.
func (b *Backend) NewSandbox(ctx context.Context, pod workload.Pod, _ func(string)) (supervise.Sandbox, error) {
	s, err := b.newSandbox(ctx, pod)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (b *Backend) newSandbox(ctx context.Context, pod workload.Pod) (_ *sandbox, err error) {
	if class := ptr.Deref(pod.Revision.Spec.RuntimeClassName, ""); class != "" {
		return nil, backend.ConfigError(fmt.Errorf("the runtime %q needs containers: remove runtimeClassName, or run `sudo rouse up --oci-runtime %[1]s=PATH`", class))
	}
	pod.IP = loopback
	s := &sandbox{backend: b, pod: pod}
	if s.dir, err = os.MkdirTemp(b.dir(), ""); err != nil { // a short name, as TMPDIR may have to hold sockets
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := errors.Join(os.Mkdir(s.home(), 0o700), os.Mkdir(s.tmp(), 0o700)); err != nil {
		return nil, err
	}
	if s.volumes, err = volume.Make(volume.Options{
		Pod: &s.pod, Dir: filepath.Join(s.dir, "volumes"), ClaimsDir: b.options.ClaimsDir, Tokens: b.options.Tokens, Renewer: b.Renewer(),
		Warn: func(err error) { supervise.Untidy(&s.pod, err) },
	}); err != nil {
		return nil, err
	}
	for i, spec := range workload.Containers(&pod.Revision.Spec) {
		if err := s.addSlot(ctx, &spec, pod.Image(i)); err != nil {
			return nil, supervise.ContainerError{Index: i, Err: err}
		}
	}
	return s, nil
}

func (s *sandbox) addSlot(ctx context.Context, spec *corev1.Container, pinned string) error {
	if _, onHost := toolchain.Runtime(pinned); !onHost {
		return backend.ImageError(Refuse(cmp.Or(spec.Image, pinned)))
	}
	found, err := s.backend.options.Toolchains.Find(ctx, pinned)
	if err != nil {
		return backend.ImageError(err)
	}
	next := slot{spec: spec, needs: found.Run, root: filepath.Join(s.dir, "roots", spec.Name)}
	if s.pod.Building {
		next.needs = found.Build
	}
	if s.serves(spec) {
		artifact, err := s.backend.options.ArtifactOf(s.pod.Revision)
		if err != nil {
			return err
		}
		if artifact != "" {
			next.code = filepath.Join(artifact, supervise.CodeDir)
		}
	}
	s.slots = append(s.slots, next)
	return s.linkVolumes(next)
}

func (s *sandbox) serves(spec *corev1.Container) bool {
	return spec.Name == s.pod.Revision.Spec.ServingContainer().Name
}

func (s *sandbox) home() string { return filepath.Join(s.dir, "home") }
func (s *sandbox) tmp() string  { return filepath.Join(s.dir, "tmp") }

// baseEnv takes nothing from the server's own environment.
func (s *sandbox) baseEnv(slot slot) []string {
	search := strings.Join(append(slot.needs.Path(), systemPath), ":")
	return append([]string{"PATH=" + search, "HOME=" + s.home(), "TMPDIR=" + s.tmp(), "ROUSE_ROOT=" + slot.root}, slot.needs.Env...)
}

func (s *sandbox) Program(_ context.Context, index int) (_ supervise.Program, err error) {
	slot, p := s.slots[index], &program{backend: s.backend}
	if s.serves(slot.spec) {
		if p.port, err = takePort(firstPort, lastPort); err != nil {
			return nil, err
		}
		s.port.Store(uint32(p.port.number))
	}
	if p.command, err = s.command(slot, p.port.number); err != nil {
		return nil, errors.Join(backend.ConfigError(err), p.Remove())
	}
	return p, nil
}

func (s *sandbox) command(slot slot, port uint16) (command, error) {
	pod := s.pod
	pod.Port = int32(port)
	env, err := pod.Env(slot.spec)
	if err != nil {
		return command{}, err
	}
	if dir, set := env["KUBELESS_INSTALL_VOLUME"]; set {
		env["KUBELESS_INSTALL_VOLUME"] = slot.locate(dir)
	}
	args, err := env.Command(slot.spec, nil, nil)
	return command{args, env.Over(s.baseEnv(slot)), slot.locate(slot.spec.WorkingDir)}, err
}

// locate returns where a folder of the container's is on the host.
func (s slot) locate(dir string) string {
	dir = path.Join("/", dir)
	if rest, inCode := strings.CutPrefix(dir+"/", supervise.CodeDir+"/"); inCode && s.code != "" {
		return filepath.Join(s.code, rest)
	}
	return filepath.Join(s.root, dir)
}

func (s *sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	if serving, _ := s.pod.Revision.Spec.Port(); port == uint16(serving) {
		port = uint16(s.port.Load())
	}
	conn, err := (&net.Dialer{KeepAlive: -1}).DialTCP(ctx, "tcp", netip.AddrPort{}, netip.AddrPortFrom(netip.MustParseAddr(loopback), port))
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (s *sandbox) Pod() *workload.Pod    { return &s.pod }
func (s *sandbox) Intact() bool          { return true }
func (s *sandbox) RefreshVolumes() error { return s.volumes.Refresh() }

func (s *sandbox) Close() {
	if s.volumes != nil {
		s.volumes.Close()
	}
	supervise.Untidy(&s.pod, disk.RemoveTree(s.dir))
}
