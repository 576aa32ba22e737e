package functions

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/function"
)

// collect removes the sources and the built code that no Function or Revision names.
func (c *Controller) collect(ctx context.Context) {
	var functions api.FunctionList
	var revisions servingv1.RevisionList
	if errors.Join(c.client.List(ctx, &functions, client.UnsafeDisableDeepCopy), c.client.List(ctx, &revisions, client.UnsafeDisableDeepCopy)) != nil {
		return
	}
	inUse := map[string]*build.InUse{}
	of := func(namespace string) *build.InUse {
		if inUse[namespace] == nil {
			inUse[namespace] = &build.InUse{}
		}
		return inUse[namespace]
	}
	for i := range functions.Items {
		fn := &functions.Items[i]
		source, _ := function.Source(&fn.Spec)
		used := of(fn.Namespace)
		used.Functions, used.Sources = append(used.Functions, fn.Name), append(used.Sources, source.Checksum)
		if built := fn.Status.Build; built != nil {
			used.Artifacts, used.Sources = append(used.Artifacts, built.Artifact), append(used.Sources, built.Source)
		}
	}
	for i := range revisions.Items {
		if artifact := revisions.Items[i].Annotations[api.ArtifactAnnotation]; artifact != "" {
			used := of(revisions.Items[i].Namespace)
			used.Artifacts = append(used.Artifacts, artifact)
		}
	}
	if err := c.Store.Collect(ctx, inUse, time.Now()); err != nil && ctx.Err() == nil {
		slog.Warn("cannot remove the unused files of functions", "error", err)
	}
}
