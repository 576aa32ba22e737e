package image

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func using(refs ...string) func(context.Context) ([]string, error) {
	return func(context.Context) ([]string, error) { return refs, nil }
}

func passGrace(s *Store) {
	later := s.now().Add(PruneGrace + time.Second)
	s.now = func() time.Time { return later }
}

func TestPruneRemovesWhatNothingUses(t *testing.T) {
	s, shared := newStore(t), tarOf(file("base", "shared"))
	var infos []Info
	for _, app := range []string{"by-digest", "by-tag", "unused"} {
		infos = append(infos, load(t, s, saved(imageOf(shared, tarOf(file("says", app))), app))...)
	}
	if got := s.List(); !reflect.DeepEqual(got, infos) {
		t.Fatalf("listed %+v, want %+v", got, infos)
	}
	inUse := using(infos[0].Ref, "by-tag", "Not A Name")
	if got := must(s.Prune(t.Context(), inUse)); got.Recent != 1 || len(got.Removed) > 0 {
		t.Errorf("just after the load: %+v", got)
	}

	passGrace(s)
	want := Pruned{Removed: infos[2:], Freed: int64(len("unused"))}
	if got := must(s.Prune(t.Context(), inUse)); !reflect.DeepEqual(got, want) {
		t.Errorf("pruned %+v, want %+v", got, want)
	}
	if layers, unfinished := namesIn(s.layerDir("")), namesIn(s.tmpDir()); len(layers) != 4 || len(unfinished) > 0 {
		t.Errorf("left %v and %v, want three layers and the empty one", layers, unfinished)
	}
	if got := must(Open(s.dir)).List(); !reflect.DeepEqual(got, infos[:2]) {
		t.Errorf("after a restart: %+v, want %+v", got, infos[:2])
	}
}

func TestPruneSparesAnImageHandedOutMeanwhile(t *testing.T) {
	s := newStore(t)
	load(t, s, saved(saying("hi"), "app"))
	passGrace(s)
	var img *Image
	must(s.Prune(t.Context(), func(context.Context) ([]string, error) {
		img = fetch(t, s, "app", Access{})
		passGrace(s)
		return nil, nil
	}))
	wantSays(t, img, "hi")
}

func TestPruneSparesTheLayersOfAnUnfinishedImage(t *testing.T) {
	s := newStore(t)
	load(t, s, saved(saying("hi"), "app"))
	img := fetch(t, s, "app", Access{})
	passGrace(s)

	release := s.hold(source{config: must(saying("hi").ConfigFile())})
	must(s.Prune(t.Context(), using()))
	wantSays(t, img, "hi")
	release()
	if got := must(s.Prune(t.Context(), using())); got.Freed != 2 {
		t.Errorf("once released: %+v", got)
	}
}

func TestPruneRemovesNothingWhenUseIsUnknown(t *testing.T) {
	s, failure := newStore(t), errors.New("no answer")
	load(t, s, saved(saying("hi"), "app"))
	passGrace(s)
	if _, err := s.Prune(t.Context(), func(context.Context) ([]string, error) { return nil, failure }); !errors.Is(err, failure) || len(s.List()) != 1 {
		t.Errorf("got %v, and left %v", err, s.List())
	}
}

func TestOpenAfterACrash(t *testing.T) {
	s := newStore(t)
	must(0, os.MkdirAll(filepath.Join(s.tmpDir(), "layer-1", "half"), 0o700))
	wantNothingStored(t, must(Open(s.dir)))

	for _, damaged := range []string{`{"images":`, `{"images":null}`, `{"images":{"app":null}}`} {
		must(0, os.WriteFile(s.indexPath(), []byte(damaged), 0o600))
		_, err := Open(s.dir)
		wantSentence(t, err, "index.json is damaged", "remove it")
	}
}

func TestAHoldKeepsWhatABackupCopies(t *testing.T) {
	s := newStore(t)
	load(t, s, saved(saying("hi"), "app"))
	passGrace(s)
	release := s.Hold()
	_, pruned := s.Prune(t.Context(), using())
	_, _, layers, err := s.Contents()
	if !errors.Is(pruned, ErrHeld) || err != nil || len(layers) != 1 || len(namesIn(filepath.Join(s.dir, layers[0]))) != 1 {
		t.Fatalf("during the hold: %v, %v, %v", pruned, layers, err)
	}
	release()
	if got := must(s.Prune(t.Context(), using())); len(got.Removed) != 1 {
		t.Errorf("afterwards: %+v", got)
	}
}

func TestAStartRemovesTheLayersOfALoadThatWasKilled(t *testing.T) {
	s := newStore(t)
	load(t, s, saved(saying("kept"), "app"))
	index := must(os.ReadFile(s.indexPath()))
	load(t, s, saved(saying("never acknowledged"), "other"))
	must(0, os.WriteFile(s.indexPath(), index, 0o600))
	s = must(Open(s.dir))
	if layers, unfinished := namesIn(s.layerDir("")), namesIn(s.tmpDir()); len(layers) != 2 || len(unfinished) > 0 {
		t.Errorf("left %v and %v, want one layer and the empty one", layers, unfinished)
	}
	wantSays(t, fetch(t, s, "app", Access{}), "kept")
}
