package image

import (
	"slices"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
)

func TestASecretsEntryServesOnlyItsScope(t *testing.T) {
	for _, tt := range []struct {
		key, repo string
		want      bool
	}{
		{"reg.example", "reg.example/app", true},
		{"https://REG.example/v2/", "reg.example/app", true},
		{"https://index.docker.io/v1/", "nginx", true},
		{"docker.io", "team/app", true},
		{"*.example", "reg.example/app", true},
		{"reg.example:5000/team", "reg.example:5000/team/app", true},
		{"*.example", "a.reg.example/app", false},
		{"reg.example", "reg.example.test/app", false},
		{"reg.example", "reg.example:5000/app", false},
		{"reg.example/team", "reg.example/other/app", false},
		{"", "nginx", false},
	} {
		if _, got := matchScope(tt.key, must(name.NewRepository(tt.repo))); got != tt.want {
			t.Errorf("%q serves %s: %t, want %t", tt.key, tt.repo, got, tt.want)
		}
	}
}

func TestTheMostSpecificLoginComesFirst(t *testing.T) {
	logins, err := secretLogins(must(name.NewRepository("reg.example/team/app")), [][]byte{
		[]byte(`{"auths":{"*.example":{"username":"wildcard"},"other.test":{"username":"other"},"reg.example":{"username":"host"}}}`),
		[]byte(`{"reg.example/team":{"auth":"cGF0aDp4"}}`), // the older format, and "path:x"
	})
	var users []string
	for _, l := range logins {
		users = append(users, l.config.Username)
	}
	if want := []string{"path", "host", "wildcard"}; err != nil || !slices.Equal(users, want) {
		t.Errorf("got %v, %v; want %v", users, err, want)
	}
}
