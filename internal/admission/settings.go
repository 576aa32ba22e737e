package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/settings"
)

// ValidateSettings refuses a wrong value in one of the settings' ConfigMaps, and returns a warning
// for each key without effect. Other ConfigMaps pass.
func ValidateSettings(configMap *corev1.ConfigMap) (warnings []string, err error) {
	// The name alone may be an application's own, but with Knative's keys it is a mistake.
	if configMap.Namespace != settings.Namespace && slices.Contains(settings.ConfigMaps, configMap.Name) {
		_, unknown, err := settings.Parse("localhost", map[string]map[string]string{configMap.Name: configMap.Data})
		if err == nil && len(unknown) < len(configMap.Data) {
			return []string{configMap.Name + " changes settings only in the namespace " + settings.Namespace}, nil
		}
	}
	if configMap.Namespace != settings.Namespace || configMap.DeletionTimestamp != nil {
		return nil, nil
	}
	// No rule spans two ConfigMaps, or depends on the default domain.
	_, warnings, err = settings.Parse("localhost", map[string]map[string]string{configMap.Name: configMap.Data})
	if err != nil {
		return nil, apierrors.NewBadRequest("validation failed: " + err.Error())
	}
	return warnings[:min(len(warnings), maxProblems)], nil
}
