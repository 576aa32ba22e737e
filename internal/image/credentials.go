package image

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// login is one entry of a pull secret.
type login struct {
	scope  string
	config authn.AuthConfig
}

// Resolve implements authn.Keychain.
func (l login) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(l.config), nil
}

// dockerLogin is what Docker's own configuration holds for a registry. It is read only when asked,
// as that may run a credential helper. Where it has no entry or cannot be read it is anonymous,
// which serves for a public image.
type dockerLogin struct{ found, unreadable bool }

// Resolve implements authn.Keychain.
func (d *dockerLogin) Resolve(target authn.Resource) (authn.Authenticator, error) {
	auth, err := authn.DefaultKeychain.Resolve(target)
	if d.unreadable = err != nil; d.unreadable {
		auth = authn.Anonymous
	}
	d.found = auth != authn.Anonymous
	return auth, nil
}

// secretLogins lists the entries of pull secrets that match repo, the most specific first.
// A secret that cannot be read is passed over and reported, since the image may not need it.
func secretLogins(repo name.Repository, secrets [][]byte) (logins []login, unreadable error) {
	for i, secret := range secrets {
		entries, ok := parseDockerConfig(secret)
		if !ok {
			unreadable = fmt.Errorf("pull secret %d is not a Docker configuration; create it with `kubectl create secret docker-registry`", i+1)
		}
		for key, config := range entries {
			if scope, ok := matchScope(key, repo); ok {
				logins = append(logins, login{scope, config})
			}
		}
	}
	// In reverse order a path comes before its prefix, and a name before a wildcard.
	slices.SortStableFunc(logins, func(a, b login) int { return cmp.Compare(b.scope, a.scope) })
	return logins, unreadable
}

// parseDockerConfig drops the parser's error, which could quote a password.
func parseDockerConfig(data []byte) (entries map[string]authn.AuthConfig, ok bool) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var file struct {
		Auths json.RawMessage `json:"auths"`
	}
	if json.Unmarshal(data, &file) == nil && file.Auths != nil {
		data = file.Auths
	}
	if json.Unmarshal(data, &entries) != nil {
		return nil, false
	}
	return entries, true
}

// matchScope applies the kubelet's rules to the key of a pull secret's entry: a scheme and an API
// version are ignored, each label of the host may be a glob, the port must be equal, and a path
// must begin the repository's. It returns the key without what was ignored.
func matchScope(key string, repo name.Repository) (scope string, ok bool) {
	if !strings.Contains(key, "://") {
		key = "https://" + key
	}
	u, err := url.Parse(key)
	if err != nil {
		return "", false
	}
	if u.Host == "docker.io" || u.Host == "registry-1.docker.io" {
		u.Host = name.DefaultRegistry
	}
	prefix := u.Path
	if strings.HasPrefix(prefix, "/v1/") || strings.HasPrefix(prefix, "/v2/") {
		prefix = prefix[len("/v1"):]
	}
	prefix = strings.Trim(prefix, "/")

	target := url.URL{Host: repo.RegistryStr()}
	labels := func(host string) string { return strings.ReplaceAll(strings.ToLower(host), ".", "/") }
	sameHost, _ := path.Match(labels(u.Hostname()), labels(target.Hostname()))
	return u.Host + "/" + prefix, sameHost && u.Port() == target.Port() && strings.HasPrefix(repo.RepositoryStr(), prefix)
}
