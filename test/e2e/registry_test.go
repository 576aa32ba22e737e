//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"rouse.dev/rouse/internal/testenv/registry"
)

func TestPullWithAPassword(t *testing.T) {
	t.Parallel()
	u := ownServer(t)
	r := registry.Start(t)
	ref := r.Push(t, built("app.tar"), "team/private:v1")

	contains(t, u.fails("", "rouse", "deploy", ref, "--pull-secret", "login"), "add a pull secret")
	u.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, metadata: {name: login}, stringData: {.dockerconfigjson: %q}}", r.DockerConfig()))
	u.untilReady("private")
	equal(t, "answer", u.get("private", "/"), "Hello World!\n")
	contains(t, u.revision("private-00001").Status.ContainerStatuses[0].ImageDigest, r.Host+"/team/private@sha256:")
	contains(t, u.fails("", "rouse", "deploy", r.Host+"/team/private:v2", "--name", "absent", "--pull-secret", "login"), "team/private:v2")

	u.must(os.WriteFile(filepath.Join(u.dir, "config.json"), r.DockerConfig(), 0o600))
	u.run("rouse", "deploy", ref, "--name", "by-docker-login")

	r.Stop()
	u.must(u.stop())
	u.must(u.start())
	equal(t, "answer with the registry gone", u.get("private", "/"), "Hello World!\n")
}
