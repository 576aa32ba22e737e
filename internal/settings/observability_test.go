package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestObservability(t *testing.T) {
	for data, want := range map[string]string{
		"logging.enable-request-log=true": "{true {  0}} []",
		"tracing-protocol=http/protobuf tracing-endpoint=http://collector:4318 tracing-sampling-rate=0.1": "{false {http/protobuf http://collector:4318/v1/traces 0.1}} []",
		"tracing-protocol=grpc tracing-endpoint=collector:4317":                                           "https://collector:4317/v1/traces 0}} [config-observability: with no tracing-sampling-rate",
		"tracing-protocol=grpc":             "needs a tracing-endpoint",
		"tracing-protocol=zipkin":           "must be one of grpc, http/protobuf, none",
		"tracing-endpoint=ftp://collector":  "must be a URL",
		"tracing-endpoint=http://a:b@there": "no password",
		"tracing-sampling-rate=10":          "from 0 to 1",
		"metrics-protocol=grpc":             "metrics-protocol has no effect",
	} {
		keys := map[string]string{}
		for pair := range strings.FieldsSeq(data) {
			key, value, _ := strings.Cut(pair, "=")
			keys[key] = value
		}
		s, warnings, err := Default("localhost").Parse(map[string]map[string]string{observability: keys})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.Exports, warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", data, got, want)
		}
	}
}
