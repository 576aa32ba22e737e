package image

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"rouse.dev/rouse/internal/egress"
)

// stallTimeout is how long a registry may send nothing.
const stallTimeout = time.Minute

// ResolveForNodes pins an image that the nodes of a cluster will pull. It returns the name as it is
// where no registry is to be asked: for a digest, for Never, and for the unresolved registries.
func ResolveForNodes(ctx context.Context, ref string, a Access, unresolved []string) (string, error) {
	parsed, err := parseRef(ref)
	if err != nil {
		return "", err
	}
	if _, pinned := parsed.(name.Digest); pinned || a.Never || slices.Contains(unresolved, parsed.Context().RegistryStr()) {
		return ref, nil
	}
	pinned, err := resolveRemote(ctx, parsed, a)
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return "", fmt.Errorf("the certificate of %s is signed by an unknown authority; put that into registry-ca of config-cluster", parsed.Context().RegistryStr())
	}
	if err != nil {
		return "", errors.New(loadAdvice.ReplaceAllString(err.Error(), ""))
	}
	return pinned, nil
}

// loadAdvice is the remedy that a cluster does not have.
var loadAdvice = regexp.MustCompile(",? or use `rouse image load FILE`")

func resolveRemote(ctx context.Context, ref name.Reference, a Access) (pinned string, err error) {
	err = askRegistry(ctx, ref, a, func(puller *remote.Puller) error {
		// HEAD does not count against Docker Hub's pull limit, but not every registry answers it in full.
		desc, err := puller.Head(ctx, ref)
		if code := statusCode(err); err != nil && !unreachable(err) && (code == 0 || code == http.StatusMethodNotAllowed) {
			var whole *remote.Descriptor
			if whole, err = puller.Get(ctx, ref); err == nil {
				desc = &whole.Descriptor
			}
		}
		if err != nil {
			return err
		}
		pinned = ref.Context().Digest(desc.Digest.String()).Name()
		return nil
	})
	return pinned, err
}

// askRegistry calls ask with each login of the pull secrets, and last with Docker's, until one is
// let in. It explains a failure.
func askRegistry(ctx context.Context, ref name.Reference, a Access, ask func(*remote.Puller) error) error {
	via := registryTransport
	if a.Roots != nil {
		via = via.Clone()
		via.TLSClientConfig = &tls.Config{RootCAs: a.Roots}
		defer via.CloseIdleConnections()
	}
	askAs := func(login authn.Keychain) error {
		puller, err := remote.NewPuller(remote.WithAuthFromKeychain(login),
			remote.WithTransport(via), remote.WithUserAgent("rouse"))
		if err != nil {
			return err
		}
		return ask(puller)
	}
	logins, unreadable := secretLogins(ref.Context(), a.DockerConfigs)
	var missing error
	for _, login := range logins {
		switch err := askAs(login); {
		case statusCode(err) == http.StatusNotFound: // by which some registries hide a repository
			missing = err
		case !denied(err):
			return explain(err, ref)
		}
	}
	var docker dockerLogin
	err := askAs(&docker)

	refusal := fmt.Sprintf("%s denied access to image %s", ref.Context().RegistryStr(), ref)
	switch {
	case !denied(err):
		return explain(err, ref)
	case missing != nil: // a login that was let in knows better than one that was not
		return explain(missing, ref)
	case unreadable != nil:
		return fmt.Errorf("%s, and %w", refusal, unreadable)
	case len(logins) > 0:
		return fmt.Errorf("%s with the pull secret; check the name, and the secret's user and password", refusal)
	case docker.unreadable:
		return fmt.Errorf("%s, and Docker's configuration cannot be read; check the server's config.json and its credential helper, or add a pull secret", refusal)
	case docker.found:
		return fmt.Errorf("%s with the login in Docker's configuration; check the name, run `docker login` as the server's user, or add a pull secret", refusal)
	}
	return fmt.Errorf("%s, which is private or does not exist; check the name, add a pull secret for that registry, or use `rouse image load FILE`", refusal)
}

func statusCode(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func denied(err error) bool {
	return statusCode(err) == http.StatusUnauthorized || statusCode(err) == http.StatusForbidden
}

func unreachable(err error) bool { return errors.As(err, new(*url.Error)) }

// explain words an error other than a denial, and passes nil on.
func explain(err error, ref name.Reference) error {
	if err == nil {
		return nil
	}
	registry := ref.Context().RegistryStr()
	switch code := statusCode(err); {
	case code == http.StatusNotFound:
		return fmt.Errorf("image %s was not found in its registry; check the name and tag, then push it or use `rouse image load FILE`", ref)
	case code == http.StatusTooManyRequests:
		return fmt.Errorf("%s is limiting pulls of image %s; wait, or add a pull secret for that registry", registry, ref)
	case code >= http.StatusInternalServerError:
		return fmt.Errorf("%s answers %d for image %s; try again later, or use `rouse image load FILE`", registry, code, ref)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s for image %s (%w); check the name and the network, or use `rouse image load FILE`", registry, ref, failed.Err)
	}
	if strings.Contains(err.Error(), "\n") {
		err = errors.New(strings.Join(strings.Fields(err.Error()), " ")) // a proxy's error page
	}
	return fmt.Errorf("cannot pull image %s: %w", ref, err)
}

// registryTransport gives up on a connection that has gone silent, which would otherwise hold up
// every image that shares the layer on it.
var registryTransport = func() *http.Transport {
	t := remote.DefaultTransport.(*http.Transport).Clone()
	t.Proxy, t.IdleConnTimeout = egress.Proxy, stallTimeout/2
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := egress.Dialer.DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	return t
}()

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
