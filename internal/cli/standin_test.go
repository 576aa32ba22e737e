package cli_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/controller/core"
)

// startStandIn runs the real garbage collector, and a stand-in for the serving controllers under
// which the image "broken" fails, "slow" never starts, and any other is ready at once.
func startStandIn(config *rest.Config, scheme *runtime.Scheme) (stop func()) {
	mgr := check(manager.New(config, manager.Options{Scheme: scheme, Metrics: metrics.Options{BindAddress: "0"}}))
	s := standIn{templates: map[string][]servingv1.RevisionTemplateSpec{}}
	if err := errors.Join(
		core.Setup(mgr, []client.Object{&servingv1.Service{}, &servingv1.Revision{}, &functions.Function{}}),
		builder.ControllerManagedBy(mgr).Named("stand-in").For(&servingv1.Service{}).Complete(s),
		builder.ControllerManagedBy(mgr).Named("domains").For(&servingv1beta1.DomainMapping{}).Complete(reconcile.Func(settleDomain)),
	); err != nil {
		log.Fatal(err)
	}
	for _, kind := range []string{"HTTPTrigger", "CronJobTrigger", "KafkaTrigger", "NATSTrigger", "KinesisTrigger", "Broker", "Trigger", "PingSource"} {
		if err := builder.ControllerManagedBy(mgr).For(emptyTrigger(kind)).Complete(settleTrigger(kind)); err != nil {
			log.Fatal(err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			log.Fatal(err)
		}
	})
	return func() { cancel(); running.Wait() }
}

type standIn struct {
	templates map[string][]servingv1.RevisionTemplateSpec // those seen, by the Service's UID
}

func (s standIn) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	svc := &servingv1.Service{}
	if err := api.Get(ctx, req.NamespacedName, svc); err != nil || svc.DeletionTimestamp != nil || svc.Status.ObservedGeneration == svc.Generation {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	state := servingv1.Condition{Type: servingv1.ConditionReady, Status: corev1.ConditionTrue}
	switch svc.Spec.Template.Spec.Containers[0].Image {
	case "broken":
		state.Status, state.Reason, state.Message = corev1.ConditionFalse, "RevisionFailed", "the program exited with status 3"
	case "slow":
		state.Status, state.Reason, state.Message = corev1.ConditionUnknown, "Deploying", "pulling the image"
	}
	seen := s.templates[string(svc.UID)]
	if len(seen) == 0 || !equality.Semantic.DeepEqual(seen[len(seen)-1], svc.Spec.Template) {
		seen = append(seen, *svc.Spec.Template.DeepCopy())
		if err := createRevision(ctx, svc, len(seen), state); err != nil {
			return reconcile.Result{}, err
		}
		s.templates[string(svc.UID)] = seen
	}

	status := &svc.Status
	status.ObservedGeneration = svc.Generation
	status.URL = fmt.Sprintf("http://%s.%s.localhost", svc.Name, svc.Namespace)
	status.LatestCreatedRevisionName = fmt.Sprintf("%s-%05d", svc.Name, len(seen))
	if state.Status == corev1.ConditionTrue {
		status.LatestReadyRevisionName = status.LatestCreatedRevisionName
	}
	status.Set(state)
	status.Traffic = nil
	if status.LatestReadyRevisionName != "" {
		status.Set(servingv1.Condition{Type: servingv1.ConditionRoutesReady, Status: corev1.ConditionTrue})
		for _, t := range svc.Spec.Traffic {
			t.RevisionName = cmp.Or(t.RevisionName, status.LatestReadyRevisionName)
			if t.Tag != "" {
				t.URL = fmt.Sprintf("http://%s-%s.%s.localhost", t.Tag, svc.Name, svc.Namespace)
			}
			status.Traffic = append(status.Traffic, t)
		}
	}
	return reconcile.Result{}, api.Status().Update(ctx, svc)
}

func createRevision(ctx context.Context, svc *servingv1.Service, number int, state servingv1.Condition) error {
	owner := metav1.NewControllerRef(svc, servingv1.GroupVersion.WithKind("Service"))
	// Admission wants the Configuration that the label names among the owners.
	configuration := metav1.OwnerReference{APIVersion: owner.APIVersion, Kind: "Configuration", Name: svc.Name, UID: "absent"}
	revision := &servingv1.Revision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: svc.Namespace, Name: fmt.Sprintf("%s-%05d", svc.Name, number),
			Labels:          map[string]string{servingv1.ConfigurationLabel: svc.Name, servingv1.ConfigurationGenerationLabel: fmt.Sprint(number)},
			OwnerReferences: []metav1.OwnerReference{*owner, configuration},
		},
		Spec: *svc.Spec.Template.Spec.DeepCopy(),
	}
	if err := api.Create(ctx, revision); err != nil {
		return err
	}
	before := client.MergeFrom(revision.DeepCopy())
	revision.Status.ObservedGeneration = revision.Generation
	revision.Status.ActualReplicas, revision.Status.DesiredReplicas = new(int32(1)), new(int32(2))
	revision.Status.Set(state)
	return api.Status().Patch(ctx, revision, before)
}

// settleDomain fails the domains that begin with "taken.", and makes any other ready.
func settleDomain(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	domain := &servingv1beta1.DomainMapping{}
	if err := api.Get(ctx, req.NamespacedName, domain); err != nil || domain.Status.ObservedGeneration == domain.Generation {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	state := servingv1.Condition{Type: servingv1.ConditionReady, Status: corev1.ConditionTrue}
	if strings.HasPrefix(domain.Name, "taken.") {
		state.Status, state.Reason, state.Message = corev1.ConditionFalse, "DomainAlreadyClaimed", "another namespace has the domain"
	}
	domain.Status.ObservedGeneration, domain.Status.URL = domain.Generation, "http://"+domain.Name
	domain.Status.Set(state)
	return reconcile.Result{}, api.Status().Update(ctx, domain)
}

func emptyTrigger(kind string) *unstructured.Unstructured {
	versions := map[string]string{"Broker": "eventing.knative.dev/v1", "Trigger": "eventing.knative.dev/v1", "PingSource": "sources.knative.dev/v1"}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": cmp.Or(versions[kind], functions.GroupVersion.String()), "kind": kind}}
}

// settleTrigger makes a trigger or a Broker ready, but for these names: "away" has lost its broker, "late" is
// ready only once its target has been missing, and "behind" has a lag and a last error.
func settleTrigger(kind string) reconcile.Func {
	return func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		obj := emptyTrigger(kind)
		if err := api.Get(ctx, req.NamespacedName, obj); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		ready := map[string]any{"type": "Ready", "status": "True"}
		status := map[string]any{"observedGeneration": obj.GetGeneration(), "conditions": []any{ready}}
		observed, _, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
		switch {
		case req.Name == "away":
			ready["status"], ready["reason"], ready["message"] = "False", "SourceFailing", "The broker refuses connections."
		case req.Name == "late" && observed == 0:
			ready["status"], ready["reason"], ready["message"] = "False", "TargetMissing", "The Function does not exist."
		case req.Name == "behind":
			status["lag"], status["lastError"] = int64(42), "500: \x1b[2Jboom"
			status["lastErrorTime"] = obj.GetCreationTimestamp().Add(-5 * time.Hour).UTC().Format(time.RFC3339)
		}
		if host, _, _ := unstructured.NestedString(obj.Object, "spec", "host-name"); host != "" {
			status["url"] = "http://" + host
		}
		obj.Object["status"] = status
		return reconcile.Result{}, client.IgnoreNotFound(api.Status().Update(ctx, obj))
	}
}
