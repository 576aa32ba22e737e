package volume

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"rouse.dev/rouse/internal/workload"
)

// tokenCheck is between looks at the tokens' age. One long timer would not count the time for which
// the machine was suspended.
const tokenCheck = 30 * time.Second

// A Renewer has one timer for all the sets that have tokens. Its zero value is ready.
type Renewer struct {
	mu    sync.Mutex // taken after a set's
	sets  map[*Set]struct{}
	timer *time.Timer // nil while there are no sets
}

func (r *Renewer) add(s *Set) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer == nil {
		r.sets, r.timer = map[*Set]struct{}{}, time.AfterFunc(tokenCheck, r.renew)
	}
	r.sets[s] = struct{}{}
}

func (r *Renewer) remove(s *Set) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sets, s)
	if len(r.sets) == 0 && r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
}

func (r *Renewer) renew() {
	r.mu.Lock()
	sets := maps.Clone(r.sets)
	if r.timer != nil {
		r.timer.Reset(tokenCheck)
	}
	r.mu.Unlock()
	for s := range sets {
		s.renewTokens()
	}
}

// fillTokensLocked gives each token among a volume's next files its present content, or new content
// if that is due for renewal. It returns when each will be due.
func (s *Set) fillTokensLocked(v *volume, files map[string]workload.File) (renewals map[string]time.Time, err error) {
	renewals = map[string]time.Time{}
	for path, file := range files {
		if file.Token == nil {
			continue
		}
		file.Content, renewals[path] = v.files[path].Content, v.renewals[path]
		if !time.Now().Before(renewals[path]) {
			if file.Content, renewals[path], err = s.options.Tokens.Issue(s.options.Pod, file.Token); err != nil {
				return nil, err
			}
		}
		files[path] = file
		if !s.closed {
			s.options.Renewer.add(s)
		}
	}
	return renewals, nil
}

// renewTokens runs from a set's first token to its close, whether its sandbox is asleep or in use. It
// reads no Secret, so one that is gone does not let a token beside it expire.
func (s *Set) renewTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	for _, v := range s.volumes {
		s.options.Warn(s.updateLocked(v, maps.Clone(v.files)))
	}
}

// Close ends the tokens, and their renewal.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.options.Renewer.remove(s)
	if s.options.Tokens != nil {
		s.options.Tokens.Release(s.options.Pod)
	}
}

// renewCopies carries new tokens into subPath mounts. Those hold on to a file and not to its
// name, so the file is written in place. One write covers it, as a token's length does not change.
func (v *volume) renewCopies(files map[string]workload.File) (err error) {
	for path, file := range files {
		if file.Token == nil || file == v.files[path] {
			continue
		}
		for dir := range v.copies {
			err = errors.Join(err, overwrite(filepath.Join(dir, path), file.Content))
		}
	}
	return err
}

// overwrite leaves a file that is absent so.
func overwrite(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}
