//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func (s *server) client(resource schema.GroupVersionResource) (dynamic.ResourceInterface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig())
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return client.Resource(resource).Namespace("default"), nil
}

func (s *server) awaitPods(n int) error {
	pods, err := s.client(schema.GroupVersionResource{Version: "v1", Resource: "pods"})
	if err != nil {
		return err
	}
	return await("the services to go to sleep", func() bool {
		time.Sleep(quiet)
		list, err := pods.List(context.Background(), metav1.ListOptions{})
		return err == nil && len(list.Items) == n
	})
}

// timeApply times a new Service from its server-side apply until a watch shows it Ready. It must then answer.
func (s *server) timeApply(name, annotations string) (millis float64, err error) {
	services, err := s.client(servingv1.GroupVersion.WithResource("services"))
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	watch, err := services.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil {
		return 0, err
	}
	defer watch.Stop()
	began := time.Now()
	if _, err := services.Patch(ctx, name, types.ApplyPatchType, []byte(manifest(annotations, helloSpec, name)), metav1.PatchOptions{FieldManager: "bench"}); err != nil {
		return 0, err
	}
	for event := range watch.ResultChan() {
		var service servingv1.Service
		if object, ok := event.Object.(*unstructured.Unstructured); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service) == nil && service.IsReady() {
			millis = millisSince(began)
			_, err := get(s.gateway, hostOf(name))
			return millis, err
		}
	}
	return 0, fmt.Errorf("%s did not become ready", name)
}
