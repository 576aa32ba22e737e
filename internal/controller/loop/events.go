package loop

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

// Recorder writes Rouse's Events until ctx ends. Each reason of an object has its own rate limit: under
// client-go's one for the object, a run of crashes would hide the warning that comes after it.
func Recorder(ctx context.Context, api typedcore.EventsGetter, scheme *runtime.Scheme) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
	}))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: api.Events("")})
	return broadcaster.NewRecorder(scheme, corev1.EventSource{Component: "rouse"})
}
