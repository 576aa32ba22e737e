package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/settings"
)

// ValidateSettings refuses a wrong value in one of the settings' ConfigMaps, and returns a warning
// for each key without effect. Other ConfigMaps pass.
func ValidateSettings(configMap *corev1.ConfigMap, current *settings.Settings) (warnings []string, err error) {
	elsewhere := configMap.Namespace != settings.Namespace
	if elsewhere && !slices.Contains(settings.ConfigMaps, configMap.Name) || !elsewhere && configMap.DeletionTimestamp != nil {
		return nil, nil
	}
	// No rule spans two ConfigMaps.
	_, warnings, err = current.Parse(map[string]map[string]string{configMap.Name: configMap.Data})
	switch {
	// The name alone may be an application's own, but with Knative's keys it is a mistake.
	case elsewhere && err == nil && len(warnings) < len(configMap.Data):
		return []string{configMap.Name + " changes settings only in the namespace " + settings.Namespace}, nil
	case elsewhere:
		return nil, nil
	case err != nil:
		return nil, refusal(err.Error())
	}
	return bounded(warnings), nil
}
