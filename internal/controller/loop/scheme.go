package loop

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	kubeless "rouse.dev/rouse/api/functions/v1beta1"
	networking "rouse.dev/rouse/api/networking/v1alpha1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
)

// NewScheme returns one with the core kinds and all of Rouse's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(
		corev1.AddToScheme, servingv1.AddToScheme, v1beta1.AddToScheme, networking.AddToScheme,
		kubeless.AddToScheme, eventingv1.AddToScheme, sourcesv1.AddToScheme,
	)
	return scheme, groups.AddToScheme(scheme)
}
