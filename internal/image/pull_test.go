package image

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"rouse.dev/rouse/internal/testenv/registry"
)

func secrets(configs ...[]byte) Access { return Access{DockerConfigs: configs} }

func wrongPassword(r *registry.Registry) []byte {
	return fmt.Appendf(nil, `{"auths":{%q:{"username":%q,"password":"hunter2"}}}`, r.Host, r.User)
}

func setDockerConfig(t *testing.T, config []byte) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600))
	t.Setenv("DOCKER_CONFIG", dir)
}

func TestPullWithAPassword(t *testing.T) {
	r, s := registry.Start(t), newStore(t)
	pushed := must(mutate.Config(imageOf(tarOf(file("says", "lower")), tarOf(file("says", "upper"))), v1.Config{
		Entrypoint: []string{"/app"}, Cmd: []string{"serve"}, Env: []string{"A=1"}, User: "7:8", WorkingDir: "/srv", StopSignal: "SIGINT",
	}))
	got := fetch(t, s, r.Put(t, pushed, "team/app:v1"), secrets(r.DockerConfig()))

	ids := must(pushed.ConfigFile()).RootFS.DiffIDs
	want := &Image{
		Ref:        r.Host + "/team/app@" + must(pushed.Digest()).String(),
		Layers:     []string{s.layerDir(ids[1].Hex), s.layerDir(ids[0].Hex)},
		Entrypoint: []string{"/app"}, Cmd: []string{"serve"}, Env: []string{"A=1"}, User: "7:8", WorkingDir: "/srv", StopSignal: "SIGINT",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf(" got %+v\nwant %+v", got, want)
	}
	wantSays(t, got, "upper")

	_, err := s.Resolve(t.Context(), want.Ref, Access{})
	wantSentence(t, err, "denied access", "add a pull secret")

	r.Stop()
	if again, err := must(Open(s.dir)).Get(t.Context(), want.Ref, Access{}); !reflect.DeepEqual(again, want) {
		t.Errorf("after a restart without the registry: %+v, %v", again, err)
	}
	_, err = s.Resolve(t.Context(), r.Host+"/team/app:v1", Access{})
	wantSentence(t, err, "cannot reach "+r.Host, "check the name and the network")
}

func TestRefusalsGiveCauseAndRemedy(t *testing.T) {
	r, s := registry.Start(t), newStore(t)
	ref := r.Put(t, saying("hi"), "team/app:v1")
	right, wrong := r.DockerConfig(), wrongPassword(r)
	for _, tt := range []struct {
		name, ref     string
		access        Access
		cause, remedy string
	}{
		{"no secret", ref, Access{}, "private or does not exist", "add a pull secret"},
		{"wrong password", ref, secrets(wrong), "with the pull secret", "user and password"},
		{"damaged secret", ref, secrets([]byte("hunter2")), "pull secret 1 is not a Docker configuration", "kubectl create secret"},
		{"missing tag", r.Host + "/team/app:v2", secrets(right), "was not found", "check the name and tag"},
		{"missing repository", r.Host + "/nobody:v1", secrets(wrong, right), "was not found", "rouse image load"},
		{"missing digest", r.Host + "/team/app@sha256:" + strings.Repeat("0", 64), secrets(right), "was not found", "push it"},
		{"never pull", ref, Access{Never: true}, "imagePullPolicy is Never", "rouse image load"},
		{"local name", "dev.local/app", Access{}, "is not loaded", "rouse image load"},
		{"bad name", "Team/App", Access{}, "not an image name", "lower case"},
		{"other machine", r.Put(t, imageFor("mips"), "team/app:mips"), secrets(right), "built for linux/mips", "--platform " + platform.String()},
		{"other machines", r.Put(t, indexOf("mips", "unknown", "sparc"), "team/app:many"), secrets(right), "linux/mips, linux/sparc and", "--platform"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := tryFetch(t.Context(), s, tt.ref, tt.access)
			wantSentence(t, err, tt.cause, tt.remedy)
			if text := fmt.Sprint(err); strings.Contains(text, "hunter2") || strings.Contains(text, r.Password) {
				t.Errorf("%q gives a password away", text)
			}
			wantNothingStored(t, s)
		})
	}
}

func TestEachSecretIsTried(t *testing.T) {
	r := registry.Start(t)
	ref := r.Put(t, saying("hi"), "app:v1")
	wantSays(t, fetch(t, newStore(t), ref, secrets([]byte("damaged"), wrongPassword(r), r.DockerConfig())), "hi")
}

func TestDockersConfig(t *testing.T) {
	r, s := registry.Start(t), newStore(t)
	ref := r.Put(t, saying("hi"), "app:v1")

	setDockerConfig(t, r.DockerConfig())
	wantSays(t, fetch(t, s, ref, Access{}), "hi")
	wantSays(t, fetch(t, s, ref, secrets(wrongPassword(r))), "hi")
	_, err := s.Resolve(t.Context(), r.Host+"/app:v2", secrets(wrongPassword(r)))
	wantSentence(t, err, "was not found", "check the name and tag")

	setDockerConfig(t, wrongPassword(r))
	_, err = s.Resolve(t.Context(), ref, Access{})
	wantSentence(t, err, "with the login in Docker's configuration", "docker login")

	setDockerConfig(t, []byte("{"))
	_, err = s.Resolve(t.Context(), ref, Access{})
	wantSentence(t, err, "Docker's configuration cannot be read", "config.json")
}

func TestAnIndexIsPinnedWholeAndThisMachinesImagePulled(t *testing.T) {
	r := registry.Start(t)
	list := indexOf("mips", "unknown", platform.Architecture+"/v9", platform.Architecture)
	img := fetch(t, newStore(t), r.Put(t, list, "app:v1"), secrets(r.DockerConfig()))
	wantSays(t, img, platform.Architecture)
	if want := r.Host + "/app@" + must(list.Digest()).String(); img.Ref != want {
		t.Errorf("pinned to %s, want %s", img.Ref, want)
	}
}

func TestAPinOutlastsAMovedTag(t *testing.T) {
	r, s := registry.Start(t), newStore(t)
	access, ref := secrets(r.DockerConfig()), r.Put(t, saying("old"), "app:v1")
	pinned := must(s.Resolve(t.Context(), ref, access))
	r.Put(t, saying("new"), "app:v1")

	wantSays(t, fetch(t, s, ref, access), "new")
	wantSays(t, fetch(t, s, pinned, access), "old")
	_, digest, _ := strings.Cut(pinned, "@")
	if got := fetch(t, s, ref+"@"+digest, access).Ref; got != pinned {
		t.Errorf("a tag with a digest is pinned to %s, want %s", got, pinned)
	}
	if _, err := s.Get(t.Context(), ref, access); err == nil {
		t.Error("Get takes a tag")
	}
}

func TestALoadedTagHidesTheRegistrys(t *testing.T) {
	r, s := registry.Start(t), newStore(t)
	access, ref := secrets(r.DockerConfig()), r.Put(t, saying("pushed"), "app:v1")
	load(t, s, saved(saying("loaded"), ref))
	wantSays(t, fetch(t, s, ref, access), "loaded")
}
