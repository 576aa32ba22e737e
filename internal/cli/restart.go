package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newRestart() *cobra.Command {
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "restart NAME",
		Short: "Replace a service's instances without failing a request",
		Long: `Replace the instances of every revision that has a share of the traffic or a tag.
New instances read Secrets and ConfigMaps afresh. There is no new revision, so the
image stays the same. If a replacement fails, the old instances keep serving.`,
		Example: "  rouse restart shop",
		Args:    needArgs(1, 1),
	}
	waiting.register(cmd, "the instances are replaced")
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		svc, err := c.service(ctx, args[0])
		if err != nil {
			return err
		}
		var names []string
		for _, t := range svc.Status.Traffic {
			if !slices.Contains(names, t.RevisionName) {
				names = append(names, t.RevisionName)
			}
		}
		if len(names) == 0 {
			return fmt.Errorf("no revision of service %s gets requests, so there is nothing to restart; %s says why",
				svc.Name, c.suggest(c.namespace, "describe", svc.Name))
		}
		c.announce("Restarting service "+svc.Name, c.namespace)
		stamp := time.Now().UTC().Format(time.RFC3339Nano)
		patch := annotationPatch(servingv1.RestartedAtAnnotation, stamp)
		for _, name := range names {
			if _, err := c.revisionAPI(c.namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager}); err != nil {
				return fmt.Errorf("cannot restart revision %s: %w", name, err)
			}
		}
		if !waiting.enabled {
			return nil
		}
		restarted := make([]bool, len(names))
		group, ctx := errgroup.WithContext(ctx)
		for i, name := range names {
			group.Go(func() error {
				err := c.awaitRestart(ctx, waiting, svc.Name, name, stamp)
				restarted[i] = err == nil
				return err
			})
		}
		err = group.Wait()
		for i, name := range names {
			if restarted[i] {
				fmt.Fprintln(c.stdout, name, "restarted")
			}
		}
		return err
	})
}

func (c *client) awaitRestart(ctx context.Context, w waitFlags, service, revision, stamp string) error {
	ctx, cancel := w.bound(ctx)
	defer cancel()
	err := following(c.revisionAPI(c.namespace))(ctx, revision, func(r *servingv1.Revision, exists bool) (bool, error) {
		if !exists {
			return false, fmt.Errorf("revision %s was deleted meanwhile; run the command again", revision)
		}
		// The server never reports on a restart that a later one has overtaken, so that one's outcome counts too.
		reports := func(key string) bool {
			value := r.Status.Annotations[key]
			return value != "" && (value == stamp || value == r.Annotations[servingv1.RestartedAtAnnotation])
		}
		if reports(servingv1.RestartFailedAtAnnotation) {
			return false, fmt.Errorf("revision %s did not restart: %s\nIts old instances keep serving, but any new one may fail too: mend the cause now. For more, run %s",
				revision, r.Status.Annotations[servingv1.RestartErrorAnnotation], c.suggest(c.namespace, "logs", service))
		}
		return reports(servingv1.RestartedAtAnnotation), nil
	})
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("revision %s has not restarted after %v; the restart goes on, so check on it with %s, or raise --timeout",
			revision, w.timeout, c.suggest(c.namespace, "logs", service))
	}
	return err
}
