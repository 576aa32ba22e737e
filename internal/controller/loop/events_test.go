package loop

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

func TestARunOfOneWarningIsLimitedAndHidesNoOther(t *testing.T) {
	var crashes, others atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("RestartFailed")) {
			others.Add(1)
		} else {
			crashes.Add(1)
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "v1", "kind": "Event", "metadata": {"name": "any"}}`)
	}))
	t.Cleanup(api.Close)
	client, err := typedcore.NewForConfig(&rest.Config{Host: api.URL, QPS: -1})
	testenv.Must(t, err)
	scheme, err := NewScheme()
	testenv.Must(t, err)

	events, revision := Recorder(t.Context(), client, scheme), new(servingv1.Revision)
	revision.Namespace, revision.Name, revision.UID = "default", "shop-00001", "1"
	for range 40 {
		events.Event(revision, corev1.EventTypeWarning, "Exited", "It exited.")
	}
	events.Event(revision, corev1.EventTypeWarning, "RestartFailed", "A Secret is missing.")
	testenv.Eventually(t, func() error {
		if crashes, others := crashes.Load(), others.Load(); crashes != 25 || others != 1 {
			return fmt.Errorf("%d writes of the crash and %d of the other warning, want 25 and 1", crashes, others)
		}
		return nil
	})
}
