package image

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	memory "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"rouse.dev/rouse/internal/testenv"
)

type interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// publicImage serves an image that says "hi" with no password. Requests for its layer go to onLayer
// and those for its manifest to onManifest, where these are not nil.
func publicImage(t *testing.T, onManifest, onLayer interceptor) (tag, pinned string) {
	img := saying("hi")
	layer := must(img.Manifest()).Layers[0].Digest.String()
	next := memory.New(memory.Logger(log.New(io.Discard, "", 0)))
	var pushed atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case pushed.Load() && onLayer != nil && strings.HasSuffix(r.URL.Path, layer):
			onLayer(w, r, next)
		case pushed.Load() && onManifest != nil && strings.Contains(r.URL.Path, "/manifests/"):
			onManifest(w, r, next)
		default:
			next.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	repo := server.Listener.Addr().String() + "/app"
	must(0, remote.Write(must(name.NewTag(repo+":v1")), img))
	pushed.Store(true)
	return repo + ":v1", repo + "@" + must(img.Digest()).String()
}

func TestAPublicImageNeedsNoReadableLogin(t *testing.T) {
	tag, _ := publicImage(t, nil, nil)
	for _, config := range []string{"{", `{"credsStore":"not-installed"}`} {
		setDockerConfig(t, []byte(config))
		wantSays(t, fetch(t, newStore(t), tag, secrets([]byte("damaged"))), "hi")
	}
}

func TestARegistryNeedNotTellTheDigestOnHEAD(t *testing.T) {
	for _, code := range []int{http.StatusOK, http.StatusMethodNotAllowed} {
		tag, pinned := publicImage(t, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodHead {
				w.WriteHeader(code)
				return
			}
			next.ServeHTTP(w, r)
		}, nil)
		if got, err := newStore(t).Resolve(t.Context(), tag, Access{}); got != pinned {
			t.Errorf("where HEAD answers %d: %q, %v", code, got, err)
		}
	}
}

func TestABrokenDownloadLeavesNothingAndCanBeRepeated(t *testing.T) {
	var healed atomic.Bool
	tag, _ := publicImage(t, nil, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if healed.Load() {
			next.ServeHTTP(w, r)
			return
		}
		whole := httptest.NewRecorder()
		next.ServeHTTP(whole, r)
		w.Header().Set("Content-Length", whole.Header().Get("Content-Length"))
		_, _ = w.Write(whole.Body.Next(whole.Body.Len() / 2))
	})
	s := newStore(t)
	_, err := tryFetch(t.Context(), s, tag, Access{})
	wantSentence(t, err, "cut short or damaged", "again")
	wantNothingStored(t, s)

	healed.Store(true)
	wantSays(t, fetch(t, s, tag, Access{}), "hi")
}

func TestCallersShareAPullThatOutlivesTheFirst(t *testing.T) {
	var downloads atomic.Int32
	arrived, release := make(chan struct{}, 2), make(chan struct{})
	_, pinned := publicImage(t, nil, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		downloads.Add(1)
		arrived <- struct{}{}
		select {
		case <-release:
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	s, results := newStore(t), make(chan error, 2)
	get := func(ctx context.Context) {
		_, err := s.Get(ctx, pinned, Access{})
		results <- err
	}
	first, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go get(first)
	<-arrived
	go get(t.Context())
	testenv.Eventually(t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, p := range s.pulls {
			if p.waiters == 2 {
				return nil
			}
		}
		return errors.New("the second caller has not joined")
	})

	giveUp()
	if err := <-results; !errors.Is(err, context.Canceled) {
		t.Errorf("the caller that gave up got %v", err)
	}
	close(release)
	if err := <-results; err != nil || downloads.Load() != 1 {
		t.Errorf("the caller that stayed got %v, after %d downloads", err, downloads.Load())
	}
}

func TestAPullStopsWithItsLastCaller(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, pinned := publicImage(t, nil, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		giveUp()
		<-r.Context().Done()
	})
	s := newStore(t)
	if _, err := s.Get(ctx, pinned, Access{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	wantNothingStored(t, s)
}
