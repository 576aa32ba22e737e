package podlogs

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/kube"
	"rouse.dev/rouse/internal/testenv"
)

func TestEverySpellingOfFollowFollowsTheContainers(t *testing.T) {
	var followed atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("follow") {
			followed.Store(true)
		}
	}))
	defer api.Close()
	client, err := kubernetes.NewForConfig(&rest.Config{Host: api.URL})
	testenv.Must(t, err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "pay-1", Labels: map[string]string{
		kube.ManagedLabel: kube.Managed, servingv1.RevisionUIDLabel: "1", servingv1.ConfigurationLabel: "pay",
	}}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", ContainerID: "1", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}

	for _, spelling := range []string{"true", "True", "1"} {
		followed.Store(false)
		pods := cache.NewSharedIndexInformer(&cache.ListWatch{}, &corev1.Pod{}, 0, cache.Indexers{})
		c, err := Start(t.Context(), client, pods, nil)
		testenv.Must(t, err)
		testenv.Must(t, pods.GetIndexer().Add(pod))
		mux := http.NewServeMux()
		mux.Handle("/{namespace}/{name}", c.Before(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			testenv.Eventually(t, func() error {
				if !followed.Load() {
					return fmt.Errorf("follow=%s follows no container", spelling)
				}
				return nil
			})
		})))
		mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/shop/pay?follow="+spelling, nil))
	}
}
