package settings

import "maps"

// olderSpellings are those that Knative still reads, by ConfigMap. The first of each is the present one.
var olderSpellings = map[string][][]string{
	"config-network": {
		{"domain-template", "domainTemplate"}, {"tag-template", "tagTemplate"}, {"http-protocol", "httpProtocol"},
		{"external-domain-tls", "auto-tls", "autoTLS"}, {"default-external-scheme", "defaultExternalScheme"},
		{"rollout-duration", "rolloutDuration"}, {"autocreate-cluster-domain-claims", "autocreateClusterDomainClaims"},
	},
	"config-deployment": {
		{"progress-deadline", "progressDeadline"}, {"digest-resolution-timeout", "digestResolutionTimeout"},
		{"registries-skipping-tag-resolving", "registriesSkippingTagResolving"},
	},
}

// Respell returns a ConfigMap's data with each key in its present spelling, which wins over an older one.
func Respell(configMap string, data map[string]string) map[string]string {
	data = maps.Clone(data)
	for _, keys := range olderSpellings[configMap] {
		for _, older := range keys[1:] {
			_, present := data[keys[0]]
			if value, found := data[older]; found && !present {
				data[keys[0]] = value
			}
			delete(data, older)
		}
	}
	return data
}
