package cli

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/gentype"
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
