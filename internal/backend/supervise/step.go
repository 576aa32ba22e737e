package supervise

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"rouse.dev/rouse/internal/backend"
)

// RunStep runs a workshop's program to its end, which comes early if the workshop's context or the
// step's ends. It keeps the contract of backend.Workshop's Run, and leaves the program to be removed.
func RunStep(workshop, step context.Context, p Program, output io.Writer) error {
	stopped := func() error {
		for _, ctx := range []context.Context{step, workshop} {
			if ctx.Err() != nil {
				return fmt.Errorf("was stopped: %w", context.Cause(ctx))
			}
		}
		return nil
	}
	if err := stopped(); err != nil {
		return err
	}
	if err := p.Release(); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNoStart, err)
	}
	defer context.AfterFunc(workshop, p.Kill)()
	defer context.AfterFunc(step, p.Kill)()
	var copying sync.WaitGroup
	both := &serial{to: output}
	stdout, stderr := p.Output()
	for _, stream := range []io.Reader{stdout, stderr} {
		copying.Go(func() { _, _ = io.Copy(both, stream) })
	}
	exit := p.Wait()
	copying.Wait()
	switch err := stopped(); {
	case exit.Code == 0:
		return nil
	case err != nil:
		return err
	case exit.AtMemoryLimit:
		return errors.New("ran out of memory: raise resources.limits.memory of the function's first init container")
	case exit.OutOfMemory:
		return errors.New("was killed because " + noMemoryLeft)
	case exit.OutOfTasks:
		return fmt.Errorf("exited with code %d after it %s", exit.Code, atTaskLimit)
	}
	return fmt.Errorf("exited with code %d", exit.Code)
}

// serial passes on one write at a time. It never fails, so that no program blocks on its output.
type serial struct {
	mu sync.Mutex
	to io.Writer
}

func (s *serial) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.to.Write(p)
	return len(p), nil
}
