package settings

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"rouse.dev/rouse/internal/measure"
)

const observability = "config-observability"

func exportKeys(e *measure.Exports) map[string]setter {
	keys := map[string]setter{
		"logging.enable-request-log": boolean(&e.RequestLog),
		"tracing-sampling-rate":      number(&e.Traces.Rate, 0, 1),
		"tracing-endpoint":           endpoint(&e.Traces.Endpoint),
		"tracing-protocol": choice(&e.Traces.Protocol, map[string]string{
			"none": "", measure.OTLPOverHTTP: measure.OTLPOverHTTP, measure.OTLPOverGRPC: measure.OTLPOverGRPC,
		}),
	}
	// Metrics are always served for Prometheus, and the request log has one form.
	for key := range strings.FieldsSeq(`logging.enable-var-log-collection logging.revision-url-template logging.request-log-template
		logging.enable-probe-request-log metrics-protocol metrics-endpoint metrics-export-interval request-metrics-protocol
		request-metrics-endpoint request-metrics-export-interval runtime-profiling`) {
		keys[key] = nil
	}
	return keys
}

// endpoint takes HOST:PORT for TLS, as Knative does.
func endpoint(to *string) setter {
	return func(value string) error {
		if value == "" {
			*to = ""
			return nil
		}
		if !strings.Contains(value, "://") {
			value = "https://" + value
		}
		u, err := url.Parse(value)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
			return errors.New("must be a URL with no password or query, such as http://127.0.0.1:4318/v1/traces")
		}
		u.Path = cmp.Or(strings.TrimSuffix(u.Path, "/"), "/v1/traces") // gRPC has no use for it
		*to = u.String()
		return nil
	}
}
