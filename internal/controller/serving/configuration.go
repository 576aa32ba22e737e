package serving

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/names"
)

const (
	revisionNameTaken = "RevisionNameTaken"
	// takenRetry is how often a name that another owner holds is tried again, as no event need follow.
	takenRetry = 5 * time.Second
)

// configurationController makes a Revision of each template, and says which is the latest ready one.
type configurationController struct{ *Controllers }

func (c *configurationController) setup(mgr manager.Manager) error {
	return loop.For(mgr, &servingv1.Configuration{}, "serving-configuration").
		Watches(&servingv1.Revision{}, enqueue(configurationOf), exceptScaling()).
		Watches(&servingv1.Route{}, enqueue(func(_ context.Context, route *servingv1.Route) []string {
			return followedConfigurations(route)
		})).
		Complete(loop.After(c.restored, c.reconcile))
}

func (c *configurationController) reconcile(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
	config, err := loop.Find[servingv1.Configuration](ctx, c.client, req.Namespace, req.Name)
	if config == nil || config.DeletionTimestamp != nil {
		return result, err
	}
	if err := c.listRoutes(ctx, config); err != nil {
		return result, err
	}
	stored := config.Status.DeepCopy()
	created, problem, err := c.latestCreated(ctx, config)
	switch {
	case loop.Refused(err):
		problem = new(failed("RevisionFailed", "The Revision cannot be created: %v", err))
	case err != nil:
		return result, err
	case problem != nil:
		result.RequeueAfter = takenRetry
	default:
		config.Status.LatestCreatedRevisionName = created.Name
		problem = new(verdictOn(created))
	}
	if err := c.findLatestReady(ctx, config, created); err != nil {
		return reconcile.Result{}, err
	}
	config.Status.ObservedGeneration = config.Generation
	config.Status.Set(problem.as(servingv1.ConditionReady))
	if !same(stored, &config.Status) {
		if err := c.client.Status().Update(ctx, config); err != nil {
			return reconcile.Result{}, err
		}
		c.announce(config, stored)
	}
	return result, err
}

// listRoutes keeps the annotation that names the Routes of a Configuration.
func (c *configurationController) listRoutes(ctx context.Context, config *servingv1.Configuration) error {
	routes := c.routesBy(ctx, config.Namespace, byConfiguration, config.Name)
	if service := config.Labels[servingv1.ServiceLabel]; service != "" {
		routes = append(routes, service)
	}
	listed := joinNames(routes)
	if listed == config.Annotations[servingv1.RoutesAnnotation] {
		return nil
	}
	config.Annotations = withRoutes(config.Annotations, listed)
	return c.client.Update(ctx, config)
}

func joinNames(all []string) string {
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ",")
}

func withRoutes(annotations map[string]string, routes string) map[string]string {
	if routes == "" {
		return merged(annotations, nil, servingv1.RoutesAnnotation)
	}
	return merged(annotations, map[string]string{servingv1.RoutesAnnotation: routes})
}

// latestCreated returns the Revision of the present template, and makes it if need be.
func (c *configurationController) latestCreated(ctx context.Context, config *servingv1.Configuration) (*servingv1.Revision, *verdict, error) {
	want := newRevision(config)
	revision, err := loop.Find[servingv1.Revision](ctx, c.client, want.Namespace, want.Name)
	// After an import the numbering starts again, and meets the names that came with it.
	if revision != nil && config.Spec.Template.Name == "" && metav1.IsControlledBy(revision, config) && generationOf(revision) != config.Generation {
		want.Name = names.Child(want.Name, "-"+string(config.UID[:5]))
		revision, err = loop.Find[servingv1.Revision](ctx, c.client, want.Namespace, want.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	if revision == nil {
		if err := c.store(ctx, config, nil, want, "Revision"); err != nil {
			return nil, nil, err
		}
		return want, nil, nil
	}
	if problem := notOurs(config, "Configuration", revision, "Revision", revisionNameTaken); problem != nil {
		return nil, problem, nil
	}
	if generationOf(revision) != config.Generation && !same(revision.Spec, want.Spec) {
		return nil, new(failed(revisionNameTaken, "The Revision %q exists with another spec: give the template a new name, or none.", want.Name)), nil
	}
	return revision, nil, nil
}

func newRevision(config *servingv1.Configuration) *servingv1.Revision {
	template := config.Spec.Template.DeepCopy()
	name := template.Name
	if name == "" {
		name = names.Child(config.Name, fmt.Sprintf("-%05d", config.Generation))
	}
	revision := &servingv1.Revision{ObjectMeta: childMeta(config, "Configuration", name), Spec: template.Spec}
	revision.Labels = merged(template.Labels, map[string]string{
		servingv1.ConfigurationLabel:           config.Name,
		servingv1.ConfigurationUIDLabel:        string(config.UID),
		servingv1.ConfigurationGenerationLabel: strconv.FormatInt(config.Generation, 10),
	}, servingv1.ServiceLabel, servingv1.ServiceUIDLabel, servingv1.RoutingStateLabel)
	for _, key := range []string{servingv1.ServiceLabel, servingv1.ServiceUIDLabel} {
		if value := config.Labels[key]; value != "" {
			revision.Labels[key] = value
		}
	}
	routes := config.Annotations[servingv1.RoutesAnnotation]
	revision.Annotations = withRoutes(template.Annotations, routes)
	if user := config.Annotations[servingv1.LastModifierAnnotation]; user != "" {
		revision.Annotations[servingv1.CreatorAnnotation] = user
	}
	if routes == "" {
		setRoutingState(revision, servingv1.RoutingStatePending)
	} else {
		setRoutingState(revision, servingv1.RoutingStateActive)
	}
	return revision
}

// generationOf returns the generation of the Configuration that made a revision. It is 0 for an
// imported one, whose label counts the generations of another Configuration.
func generationOf(revision *servingv1.Revision) int64 {
	if owner := metav1.GetControllerOfNoCopy(revision); owner == nil || string(owner.UID) != revision.Labels[servingv1.ConfigurationUIDLabel] {
		return 0
	}
	generation, _ := strconv.ParseInt(revision.Labels[servingv1.ConfigurationGenerationLabel], 10, 64)
	return generation
}

func verdictOn(created *servingv1.Revision) verdict {
	ready := readiness(&created.Status.Status)
	switch {
	case created.DeletionTimestamp != nil:
		return failed("RevisionDeleted", "Revision %q was deleted.", created.Name)
	case created.IsReady():
		return fine
	case created.IsFailed():
		return failed("RevisionFailed", "Revision %q failed: %s", created.Name, ready.message)
	}
	return unknown("", "%s", ready.message)
}

// findLatestReady moves on to the newest Ready revision, and never back unless the template names one.
func (c *configurationController) findLatestReady(ctx context.Context, config *servingv1.Configuration, created *servingv1.Revision) error {
	latest := &config.Status.LatestReadyRevisionName
	if created != nil && created.IsReady() && created.DeletionTimestamp == nil {
		*latest = created.Name
		return nil
	}
	var revisions servingv1.RevisionList
	if err := c.indexed(ctx, &revisions, config.Namespace, byOwner, string(config.UID)); err != nil {
		return err
	}
	// Behind a template that names an older revision, the newer ones have been left on purpose.
	if *latest == config.Status.LatestCreatedRevisionName && *latest != "" {
		return nil
	}
	present, highest := *latest, int64(0)
	for i := range revisions.Items {
		revision := &revisions.Items[i]
		if (revision.Name == present || revision.IsReady() && revision.DeletionTimestamp == nil) && generationOf(revision) > highest {
			*latest, highest = revision.Name, generationOf(revision)
		}
	}
	return nil
}

func (c *configurationController) announce(config *servingv1.Configuration, before *servingv1.ConfigurationStatus) {
	now := &config.Status
	if now.LatestReadyRevisionName != before.LatestReadyRevisionName {
		if before.LatestReadyRevisionName == "" {
			c.Events.Event(config, corev1.EventTypeNormal, "ConfigurationReady", "The Configuration is ready")
		}
		c.Events.Eventf(config, corev1.EventTypeNormal, "LatestReadyUpdate", "The latest ready revision is %q", now.LatestReadyRevisionName)
	}
	if ready := readiness(&now.Status); ready.reason == "RevisionFailed" && ready != readiness(&before.Status) {
		reason := "LatestCreatedFailed"
		if now.LatestCreatedRevisionName == now.LatestReadyRevisionName {
			reason = "LatestReadyFailed"
		}
		c.Events.Event(config, corev1.EventTypeWarning, reason, ready.message)
	}
}
