// Package registry runs a real image registry for a test, on loopback and behind a password.
package registry

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/bcrypt"

	"rouse.dev/rouse/internal/testenv"
)

// Registry is a running docker-registry.
type Registry struct {
	// Host is the address and port, as an image's name begins with it.
	Host           string
	User, Password string

	process *testenv.Process
}

const config = `version: 0.1
log: {level: info, accesslog: {disabled: true}}
storage:
  filesystem: {rootdirectory: data}
  maintenance: {uploadpurging: {enabled: false}}
http: {secret: unused, %s}
auth:
  htpasswd: {realm: test, path: htpasswd}
`

// The program picks its own port and logs it, so no other test can take the port in between.
var listening = regexp.MustCompile(`listening on ([\d.]+:\d+)`)

// trusting is for pushes, which go to the test's own registry.
var trusting = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}

// Start runs an empty registry until the test ends.
func Start(t testing.TB) *Registry {
	t.Helper()
	return start(t, `addr: "127.0.0.1:0"`)
}

// StartTLS is Start for a cluster's nodes, at an address in their namespace.
func StartTLS(t testing.TB, address, certFile, keyFile string) *Registry {
	t.Helper()
	return start(t, fmt.Sprintf("addr: %q, tls: {certificate: %q, key: %q}", address, certFile, keyFile))
}

func start(t testing.TB, listen string) *Registry {
	t.Helper()
	program := testenv.Tool(t, "docker-registry")
	r := &Registry{User: "tester", Password: rand.Text()}
	hash, err := bcrypt.GenerateFromPassword([]byte(r.Password), bcrypt.MinCost) // paid on every request
	testenv.Must(t, err)
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "htpasswd"), fmt.Appendf(nil, "%s:%s\n", r.User, hash), 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "config.yml"), fmt.Appendf(nil, config, listen), 0o600))

	cmd := exec.Command(program, "serve", "config.yml")
	cmd.Dir = dir
	cmd.Env = []string{"OTEL_TRACES_EXPORTER=none"} // and no REGISTRY_ variable, which would override config
	r.process = testenv.Start(t, cmd)

	testenv.Eventually(t, func() error {
		if r.process.Exited() {
			t.Fatalf("docker-registry exited: %s", r.process.Output())
		}
		found := listening.FindSubmatch(r.process.Output())
		if found == nil {
			return fmt.Errorf("docker-registry does not listen: %s", r.process.Output())
		}
		r.Host = string(found[1])
		return nil
	})
	return r
}

// Stop ends the registry ahead of the test, to show what works without it.
func (r *Registry) Stop() { r.process.Stop() }

// Push uploads the one image of a `docker save` archive as repoAndTag, such as "team/app:v1", and
// returns the name to pull it by.
func (r *Registry) Push(t testing.TB, archivePath, repoAndTag string) (ref string) {
	t.Helper()
	img, err := tarball.ImageFromPath(archivePath, nil)
	testenv.Must(t, err)
	return r.Put(t, img, repoAndTag)
}

// Put is Push for an image or an index in memory.
func (r *Registry) Put(t testing.TB, content remote.Taggable, repoAndTag string) (ref string) {
	t.Helper()
	ref = r.Host + "/" + repoAndTag
	tag, err := name.NewTag(ref)
	if err == nil {
		err = remote.Push(tag, content, remote.WithAuth(&authn.Basic{Username: r.User, Password: r.Password}), remote.WithTransport(trusting))
	}
	if err != nil {
		t.Fatalf("push %s: %v", ref, err)
	}
	return ref
}

// DockerConfig returns User and Password in the form of Docker's config.json, which is also that of
// a pull secret's .dockerconfigjson.
func (r *Registry) DockerConfig() []byte {
	auth := base64.StdEncoding.EncodeToString([]byte(r.User + ":" + r.Password))
	return fmt.Appendf(nil, `{"auths":{%q:{"auth":%q}}}`, r.Host, auth)
}
