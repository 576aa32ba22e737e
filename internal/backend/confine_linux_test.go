package backend_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container"
)

func TestSystemCallsAreFilteredUnlessTheSpecSaysOtherwise(t *testing.T) {
	r := newRig(t, openContainers)
	for _, c := range []struct {
		pod          corev1.SeccompProfileType
		fields, want string
	}{
		{"", "", "error: operation not permitted"},
		{"Unconfined", "", "unshared"},
		{"Unconfined", "securityContext: {seccompProfile: {type: RuntimeDefault}}", "error: operation not permitted"},
	} {
		revision := function(c.fields)
		if c.pod != "" {
			revision.Spec.SecurityContext.SeccompProfile = &corev1.SeccompProfile{Type: c.pod}
		}
		r.equal(fmt.Sprint(c), r.start(revision).ask("unshare", ""), c.want)
	}
	r.contains(r.start(function("securityContext: {seccompProfile: {type: Localhost}}")).until(backend.Failed).Message, "use RuntimeDefault")
	r.start(function(`startupProbe: {exec: {command: [sh, -c, "! tool unshare && tool user"]}, timeoutSeconds: 60}`)).until(backend.Ready)
}

func TestRootHasFewCapabilitiesAndABuildHasNone(t *testing.T) {
	r := newRig(t, openContainers)
	const weaker = "securityContext: {runAsUser: 0, allowPrivilegeEscalation: true, seccompProfile: {type: Unconfined}}"
	for bounding, status := range map[string]string{
		"00000000000005fb": r.start(function("securityContext: {runAsUser: 0}")).ask("read", "/proc/self/status"),
		"0000000000000000": r.sh(r.openWorkshop(t.Context(), weaker), "cat /proc/self/status"),
	} {
		for _, want := range []string{"CapBnd:\t" + bounding, "NoNewPrivs:\t1", "Seccomp:\t2"} {
			r.contains(status, want)
		}
	}
}

func TestALinkInAVolumeLeadsNoSubPathToTheHost(t *testing.T) {
	r := newRig(t, openContainers)
	claim := r.options.ClaimsDir + "/shop/kept"
	r.must(os.MkdirAll(claim, 0o777))
	for part, target := range map[string]string{"absolute": r.host, "relative": "../../../artifact"} {
		r.must(os.Symlink(target, claim+"/"+part))
		revision := withVolumes(function("volumeMounts: [{name: kept, mountPath: /kept, subPath: "+part+"}]"), "{name: kept, persistentVolumeClaim: {claimName: kept}}")
		r.contains(r.start(revision).until(backend.Failed).Message, "is not a file or folder inside the volume kept")
	}
}

func TestMountedFilesHaveALimitTogether(t *testing.T) {
	r := newRig(t, openContainers)
	r.setSecret(strings.Repeat("x", 1<<20))
	copies := func(n int) *instance {
		revision := function("volumeMounts: [{name: secret, mountPath: /secret}]")
		for i := range n {
			revision.Spec.Volumes[0].Secret.Items = append(revision.Spec.Volumes[0].Secret.Items, corev1.KeyToPath{Key: "key", Path: fmt.Sprint(i)})
		}
		return r.start(revision)
	}
	r.equal("the last file", copies(64).ask("list", "/secret/63"), "/secret/63")
	r.contains(copies(65).until(backend.Failed).Message, "pass the limit of 64 MiB")
}

func TestTheGatewaysPortIsOpenOnlyAtTheGatewaysAddress(t *testing.T) {
	const host = "10.231.0.1"
	cases := map[string]string{"[::]:7001": "open", host + ":7002": "open", "127.0.0.1:7003": "refused", "10.231.0.254:7004": "refused"}
	var options container.Options
	for address := range cases {
		options.Network.Gateway = append(options.Network.Gateway, netip.MustParseAddrPort(address))
	}
	r := newRig(t, func(r *rig) (runner, error) { return openWith(r, options) })
	i := r.start(function(""))
	for address, want := range cases {
		port := address[strings.LastIndex(address, ":"):]
		listener, err := net.Listen("tcp", port)
		r.must(err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "open") })}}
		server.Start()
		r.contains(i.ask("get", "http://"+host+port), want)
		server.Close()
	}
}
