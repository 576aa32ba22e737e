package cli

import (
	"context"
	"fmt"
	"os"
	"sync"

	"rouse.dev/rouse/internal/source"
)

// watchSource deploys until ctx ends. A save overtakes a deploy that is under way.
func (c *client) watchSource(ctx context.Context, name, path string, f deployFlags, w waitFlags) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("%w; check the path", err)
	}
	paths := append([]string{path}, f.envFiles...)
	if f.dependencies != "" && !isURL(f.dependencies) {
		paths = append(paths, f.dependencies)
	}
	watcher, err := source.Watch(paths...)
	if err != nil {
		return err
	}
	defer watcher.Close()
	var overtaken int // deploys in a row
	for err == nil {
		if overtaken == 5 {
			c.warn(watcher.Newest() + " keeps changing, so no deploy ends; if the function does not need it, list it in .gitignore")
		}
		deploying, overtake := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() {
			err := c.deploySource(deploying, name, path, f, w)
			if overtaken++; deploying.Err() != nil {
				return
			}
			overtaken = 0
			if err != nil {
				c.say("rouse: %v", c.explain(err))
			}
			c.say("Watching %s; Ctrl-C ends it", path)
		})
		err = watcher.Next(ctx)
		overtake()
		running.Wait()
	}
	if ctx.Err() != nil {
		return nil // an interrupt is the usual way to end
	}
	return err
}
