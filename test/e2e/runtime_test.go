//go:build linux

package e2e

import (
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// putConfigMap creates or replaces a ConfigMap.
func (u *user) putConfigMap(name string, data map[string]string) {
	u.t.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: u.namespace, Name: name}, Data: data}
	if u.client.Update(u.t.Context(), configMap) != nil {
		u.must(u.client.Create(u.t.Context(), configMap))
	}
}

// answers checks a service's answer to each path, whatever its status.
func (u *user) answers(name string, want map[string]string) {
	u.t.Helper()
	for path, pattern := range want {
		if _, body := u.ask(u.url(name, path)); !regexp.MustCompile("^(?s:" + pattern + ")$").MatchString(body) {
			u.t.Errorf("GET %s%s: got %q, want %q", name, path, body, pattern)
		}
	}
}

const (
	readOnlyError = ".*read-only file system\n"
	absentError   = ".*no such file or directory\n"
)

func TestContainersShareNetworkAndVolumesAfterTheirInitContainers(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const mount = "image: APP, volumeMounts: [{name: shared, mountPath: /shared}]"
	u.apply(ksvc("team", `{spec: {volumes: [{name: shared, emptyDir: {}}],
		initContainers: [{name: first, args: [write, /shared/note, hello], `+mount+`}, {name: second, args: [exists, /shared/note], `+mount+`}],
		containers: [
			{name: side, env: [{name: LISTEN, value: "localhost:8882"}], readinessProbe: {tcpSocket: {port: 8882}}, `+mount+`},
			{name: front, ports: [{containerPort: 8881}], `+mount+`}]}}`))
	const side = "/fetch?url=http://localhost:8882"
	u.get("team", "/write?path=/tmp/own")
	u.answers("team", map[string]string{
		"/read?path=/shared/note":        "hello",
		side + "/read?path=/shared/note": "hello",
		side + "/read?path=/tmp/own":     absentError + "?\n",
		"/env?name=PORT":                 "8881",
		side + "/env?name=PORT":          "",
		side + "/env?name=K_SERVICE":     "team",
	})
	pod := u.onlyPod("team")
	contains(t, u.run("kubectl", "get", "pod", pod.Name), either("2/2", "3/3"), "Running")
	equal(t, "the second init container", pod.Status.InitContainerStatuses[1].State.Terminated.Reason, "Completed")
	equal(t, "the sidecar's log", u.run("kubectl", "logs", pod.Name, "-c", "side"), "started team-00001\n")
}

func TestEnvironmentAndCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.putConfigMap("app", map[string]string{"MODE": "fast", "LEVEL": "1"})
	u.run("kubectl", "create", "secret", "generic", "db", "--from-literal", "USER=ann")
	u.apply(ksvc("env", `{spec: {containers: [{image: APP, workingDir: /tmp, command: [/app], args: [serve, "$(MODE)"],
		resources: {limits: {memory: 128Mi}},
		envFrom: [{configMapRef: {name: app}}, {prefix: DB_, secretRef: {name: db}}, {secretRef: {name: absent, optional: true}}],
		env: [
			{name: LEVEL, value: "$(LEVEL)0"},
			{name: WHO, valueFrom: {secretKeyRef: {name: db, key: USER}}},
			{name: HOW, valueFrom: {configMapKeyRef: {name: app, key: MODE}}},
			{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}},
			{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}},
			{name: MEMORY, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]}]}}`))
	pod := u.onlyPod("env")
	for name, want := range map[string]string{
		"PORT": "8080", "K_SERVICE": "env", "K_CONFIGURATION": "env", "K_REVISION": "env-00001", "MODE": "fast", "DB_USER": "ann",
		"LEVEL": "10", "WHO": "ann", "HOW": "fast", "POD": pod.Name, "IP": pod.Status.PodIP, "MEMORY": "128",
	} {
		equal(t, name, u.get("env", "/env?name="+name), want)
	}
	u.answers("env", map[string]string{"/read?path=/proc/self/cmdline": "/app\x00serve\x00fast\x00", "/link?path=/proc/self/cwd": "/tmp"})
}

func TestMountedFilesChangeTogether(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.putConfigMap("app", map[string]string{"a": "1", "b": "1", "old": "1"})
	u.run("kubectl", "create", "secret", "generic", "db", "--from-literal", "user=ann", "--from-literal", "other=x")
	u.apply(ksvc("files", `{spec: {
		volumes: [
			{name: config, configMap: {name: app}},
			{name: secret, secret: {secretName: db, defaultMode: 292, items: [{key: user, path: login/name}]}},
			{name: mixed, projected: {sources: [
				{configMap: {name: app, items: [{key: a, path: dir/a}]}}, {secret: {name: db}}, {secret: {name: late, optional: true}},
				{downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}}],
		containers: [{image: APP, volumeMounts: [
			{name: config, mountPath: /config}, {name: secret, mountPath: /secret}, {name: mixed, mountPath: /mixed},
			{name: config, mountPath: /etc/a, subPath: a}, {name: config, mountPath: /etc/b, subPath: b},
			{name: mixed, mountPath: /part, subPath: dir}]}]}}`))
	u.answers("files", map[string]string{
		"/read?path=/config/a": "1", "/write?path=/config/a": readOnlyError, "/write?path=/etc/a": readOnlyError,
		"/read?path=/secret/login/name": "ann", "/mode?path=/secret/login/name": "-r--r--r--", "/read?path=/secret/other": absentError,
		"/read?path=/mixed/user": "ann", "/read?path=/mixed/namespace": u.namespace,
	})

	u.putConfigMap("app", map[string]string{"a": "2", "b": "2"})
	u.until("a has changed", func() bool { return u.get("files", "/read?path=/config/a") == "2" })
	u.answers("files", map[string]string{"/read?path=/config/b": "2", "/read?path=/config/old": absentError, "/link?path=/config/a": `\.\.data/a`})

	u.run("kubectl", "create", "secret", "generic", "late", "--from-literal", "news=here")
	u.until("the optional Secret has arrived", func() bool { return u.status("files", "/read?path=/mixed/news") == http.StatusOK })
	u.answers("files", map[string]string{"/read?path=/mixed/dir/a": "2", "/read?path=/etc/a": "1", "/read?path=/etc/b": "1"})
	if !onCluster { // a kubelet empties a folder that is mounted by subPath
		u.answers("files", map[string]string{"/read?path=/part/a": "1"})
	}
}

func TestWhatEachWritableVolumeOutlasts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const template = `{spec: {
		volumes: [{name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Mi}}, {name: data, persistentVolumeClaim: {claimName: data}}],
		containers: [{image: APP, volumeMounts: [
			{name: scratch, mountPath: /scratch}, {name: data, mountPath: /data, subPath: own}, {name: data, mountPath: /all, readOnly: true}]}]}}`
	u.apply(claim("data") + ksvc("writer", template))
	for _, dir := range []string{"/tmp", "/scratch", "/data"} {
		u.get("writer", "/write?text=kept&path="+dir+"/note")
	}
	equal(t, "status of an exit", u.status("writer", "/exit"), http.StatusBadGateway)
	u.untilRestarts("writer", 1)
	u.answers("writer", map[string]string{
		"/read?path=/tmp/note": absentError, "/read?path=/scratch/note": "kept", "/write?path=/all/note": readOnlyError,
		"/read?path=/proc/mounts": `.*tmpfs /scratch tmpfs \S*size=1024k.*`,
	})
	u.apply(ksvc("reader", template))
	u.answers("reader", map[string]string{"/read?path=/scratch/note": absentError, "/read?path=/data/note": "kept", "/read?path=/all/own/note": "kept"})
}

func TestServiceAccountTokenIsSigned(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("holder", `{spec: {
		volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token, audience: api}}]}}],
		containers: [{image: APP, volumeMounts: [{name: token, mountPath: /whole}, {name: token, mountPath: /part, subPath: token}]}]}}`))
	stored, err := os.ReadFile(filepath.Join(u.data(), "pki", "token.pem"))
	key, keyErr := jwt.ParseECPrivateKeyFromPEM(stored)
	u.must(errors.Join(err, keyErr))
	for _, path := range []string{"/whole/token", "/part"} {
		_, err := jwt.Parse(u.get("holder", "/read?path="+path), func(*jwt.Token) (any, error) { return key.Public(), nil },
			jwt.WithAudience("api"), jwt.WithSubject("system:serviceaccount:"+u.namespace+":default"), jwt.WithExpirationRequired())
		u.must(err)
	}
	contains(t, u.run("kubectl", "describe", "pods"), "3600")
}

func TestSecurityContexts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.putConfigMap("app", map[string]string{"key": "value"})
	u.apply(ksvc("strict", `{spec: {
		securityContext: {runAsUser: 1000, runAsGroup: 3000, fsGroup: 4000, supplementalGroups: [5000]},
		volumes: [{name: config, configMap: {name: app, defaultMode: 256}}],
		containers: [{image: APP, volumeMounts: [{name: config, mountPath: /config}],
			securityContext: {runAsUser: 2020, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}`+either("", ", allowPrivilegeEscalation: false")+`}}]}}`) + "---\n" +
		ksvc("root", "{spec: {containers: [{image: APP, securityContext: {runAsUser: 0}}]}}"))
	u.answers("strict", map[string]string{
		"/user": "2020:3000", "/read?path=/config/key": "value", "/write?path=/note": readOnlyError, "/write?path=/tmp/note": "",
		"/read?path=/proc/self/status": `.*Groups:\t3000 4000 5000.*CapBnd:\t0{16}\n.*NoNewPrivs:\t1.*`,
	})
	u.answers("root", map[string]string{"/user": "0:0", "/write?path=/note": "", "/read?path=/proc/self/status": `.*NoNewPrivs:\t` + either("1.*Seccomp:\t2", "0") + `.*`})
	refused := ksvc("refused", "{spec: {containers: [{image: APP, securityContext: {runAsUser: 0, runAsNonRoot: true}}]}}")
	contains(t, u.fails(refused, "rouse", "apply", "--timeout", "3m", "-f", "-"), either("runAsNonRoot", "non-root policy"))
}

func TestDevicesAndSystemFiles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// Root would pass every check of permissions, so only a read-only mount can stop it.
	u.apply(ksvc("system", "{spec: {containers: [{image: APP, securityContext: {runAsUser: 0}}]}}") + "---\n" + ksvc("plain", plain))
	limit := "memory/memory.limit_in_bytes"
	if _, err := os.Stat("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		limit = "memory.max"
	}
	u.answers("system", map[string]string{
		"/read?path=/sys/fs/cgroup/" + limit:      `(\d+|max)\n`,
		"/write?path=/sys/fs/cgroup/" + limit:     readOnlyError,
		"/write?path=/proc/sys/kernel/domainname": readOnlyError,
		"/read?path=/proc/mounts":                 `.*\nproc /proc/sys proc ro,.*`,
	})
	want := map[string]string{
		"/link?path=/dev/fd": "/proc/self/fd", "/link?path=/dev/stdin": "/proc/self/fd/0", "/link?path=/dev/stdout": "/proc/self/fd/1",
		"/link?path=/dev/stderr": "/proc/self/fd/2", "/read?path=/dev/stdin": "", "/mode?path=/dev/console": absentError,
		"/mode?path=/tmp": "dtrwxrwxrwx", "/mode?path=/etc/resolv.conf": "-rw-r--r--", "/write?path=/dev/stdout&text=by-name%0A": "",
	}
	for _, device := range strings.Fields("null zero full random urandom ptmx") {
		want["/mode?path=/dev/"+device] = "Dcrw-rw-rw-"
	}
	u.answers("plain", want)
}

func TestProgramLearnsOfItsClientFromHeaders(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("echo", plain))
	const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	host := u.host("echo") + ":8080"
	equal(t, "Host", u.get("echo", "/host"), host)
	for name, want := range map[string]string{
		"Forwarded": `for=` + testsAddress + `;host="` + host + `";proto=http`, "X-Forwarded-For": testsAddress, "X-Forwarded-Proto": "http",
		"Traceparent": trace, "X-Own": "kept",
	} {
		equal(t, name, asTestsAddress(u.get("echo", "/header?name="+name, "Traceparent", trace, "X-Own", "kept")), want)
	}
}

// It listens on the loopback that all tests share, so it runs alone.
func TestClusterNamesResolveBesideHostPort80(t *testing.T) {
	u := ownServer(t, "--host-port", "80")
	u.serveCaller(net.Listen("tcp", "127.0.0.1:80"))
	u.apply(ksvc("callee", plain) + "---\n" + ksvc("caller", "{spec: {containers: [{image: APP, ports: [{containerPort: 80}]}]}}"))
	u.answers("caller", map[string]string{
		"/fetch?url=http://host.rouse.internal":               `127\.0\.0\.1`,
		"/fetch?url=http://absent.default.svc.cluster.local.": ".*no such host\n",
	})
	for _, host := range []string{"callee", "callee.default", "callee.default.svc", "callee.default.svc.cluster.local"} {
		equal(t, "the caller at "+host, u.get("caller", "/fetch?url=http://"+host+"/header?name=X-Forwarded-For"), u.onlyPod("caller").Status.PodIP)
	}
}
