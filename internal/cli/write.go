package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/util/retry"
)

// upsert stores the named object as edit leaves it, and says what that came to. Edit gets an empty
// object if there is none yet, and runs again after a race with another writer.
func upsert[T object](ctx context.Context, api *gentype.Client[T], name string, edit func(obj T, isNew bool) error) (outcome string, err error) {
	err = retryRaces(func() error {
		obj, err := api.Get(ctx, name, metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		switch {
		case isNew:
			obj.SetName(name)
		case err != nil:
			return err
		case obj.GetDeletionTimestamp() != nil:
			return fmt.Errorf("%s is being deleted; run the command again once it is gone", name)
		}
		if err := edit(obj, isNew); err != nil {
			return err
		}
		if isNew {
			outcome = outcomeCreated
			_, err = api.Create(ctx, obj, metav1.CreateOptions{FieldManager: fieldManager})
			return explainCreate(err, api.GetNamespace())
		}
		outcome = outcomeConfigured
		stored, err := api.Update(ctx, obj, metav1.UpdateOptions{FieldManager: fieldManager})
		if err == nil && stored.GetResourceVersion() == obj.GetResourceVersion() {
			outcome = outcomeUnchanged
		}
		return err
	})
	return outcome, err
}

// What an apply did to an object, in kubectl's words.
const (
	outcomeCreated    = "created"
	outcomeConfigured = "configured"
	outcomeUnchanged  = "unchanged"
)

// explainCreate gives the remedy for a create in a namespace that does not exist.
func explainCreate(err error, namespace string) error {
	var status *apierrors.StatusError
	if apierrors.IsNotFound(err) && errors.As(err, &status) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces" {
		return fmt.Errorf("there is no namespace %q; apply a Namespace, run `kubectl create namespace %[1]s`, or choose another", namespace)
	}
	return err
}

// retryRaces repeats a read and write for as long as another writer gets in between, up to a few seconds.
func retryRaces(readAndWrite func() error) error {
	lost := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(wait.Backoff{Steps: 20, Duration: 5 * time.Millisecond, Factor: 1.25, Jitter: 1}, lost, readAndWrite)
	if lost(err) {
		return fmt.Errorf("something else keeps changing the object, so try again later: %w", err)
	}
	return err
}

// annotationPatch returns the merge patch that sets one annotation.
func annotationPatch(key, value string) []byte {
	return fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
}
