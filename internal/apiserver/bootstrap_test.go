package apiserver_test

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"

	"rouse.dev/rouse/internal/apiserver"
)

// interrupter ends a start after a CRD's names are accepted, and before it is established.
type interrupter struct {
	*admission.Handler
	cancel context.CancelFunc
}

func (i interrupter) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if crd, ok := a.GetObject().(*apiextensions.CustomResourceDefinition); ok && apiextensions.IsCRDConditionTrue(crd, apiextensions.Established) {
		i.cancel()
		return errors.New("interrupted")
	}
	return nil
}

func TestAHalfInstalledCRDIsFinishedByTheNextStart(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := options(dir, "127.0.0.1:0")
	opts.Admission = interrupter{admission.NewHandler(admission.Update), cancel}
	s, err := apiserver.Start(ctx, opts)
	if err == nil {
		s.Stop()
	}
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the first start was not interrupted: %v", err)
	}

	start(t, options(dir, "127.0.0.1:0"))
	if _, err := widgetsIn(adminConfig(dir), "default").Create(t.Context(), widget("first"), metav1.CreateOptions{}); err != nil {
		t.Error(err)
	}
}
