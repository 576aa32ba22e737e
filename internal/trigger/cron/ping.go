package cron

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	sourcesv1 "rouse.dev/rouse/api/sources/v1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/trigger"
)

// Ping is the kind PingSource.
var Ping = trigger.Kind{Object: &sourcesv1.PingSource{}, Check: checkPing, Plan: planPing}

const (
	everyMinute = "* * * * *"
	// maxExtensions bounds their names and values together, in bytes.
	maxExtensions = 8 << 10
)

var (
	extensionName = regexp.MustCompile(`^[a-zA-Z0-9]+$`)
	ownAttributes = []string{"specversion", "id", "source", "type", "time", "data", "datacontenttype"}
)

func checkPing(obj trigger.Object) ([]string, error) {
	spec := obj.(*sourcesv1.PingSource).Spec
	warnings, sinkErr := trigger.CheckDestination("spec.sink", spec.Sink)
	_, scheduleErr := parse(cmp.Or(spec.Schedule, everyMinute), spec.Timezone, "spec.timezone")
	_, dataErr := pingData(spec)
	_, headerErr := pingHeader(spec)
	return append(warnings, doubts(spec.Schedule)...), errors.Join(scheduleErr, dataErr, headerErr, sinkErr)
}

func pingData(spec sourcesv1.PingSourceSpec) (data []byte, err error) {
	field, data := "spec.data", []byte(spec.Data)
	if spec.DataBase64 != "" {
		if spec.Data != "" {
			return nil, errors.New("spec.data and spec.dataBase64 are both set: remove one")
		}
		field = "spec.dataBase64"
		if data, err = base64.StdEncoding.DecodeString(spec.DataBase64); err != nil {
			return nil, fmt.Errorf("%s must be base64: %w", field, err)
		}
	}
	if spec.ContentType == "application/json" && len(data) > 0 && !json.Valid(data) {
		return nil, fmt.Errorf("%s is no JSON: mend it, or change spec.contentType", field)
	}
	return data, checkSize(field, data)
}

// pingHeader leaves values as they are written, since that is how Knative sends them and its SDK reads them.
func pingHeader(spec sourcesv1.PingSourceSpec) (map[string]string, error) {
	if spec.ContentType != "" {
		if _, _, err := mime.ParseMediaType(spec.ContentType); err != nil || len(spec.ContentType) > 256 || !httpguts.ValidHeaderFieldValue(spec.ContentType) {
			return nil, fmt.Errorf("spec.contentType is %.60q, but must be a media type such as application/json", spec.ContentType)
		}
	}
	header := map[string]string{"Content-Type": spec.ContentType, "Event-Type": spec.ContentType}
	if spec.CloudEventOverrides == nil {
		return header, nil
	}
	const field = "spec.ceOverrides.extensions"
	size, extensions := 0, spec.CloudEventOverrides.Extensions
	for _, name := range slices.Sorted(maps.Keys(extensions)) {
		switch size += len(name) + len(extensions[name]); {
		case !extensionName.MatchString(name):
			return nil, fmt.Errorf("%s has the name %.40q, but one may have letters and digits only", field, name)
		case slices.Contains(ownAttributes, strings.ToLower(name)):
			return nil, fmt.Errorf("%s has %s, which is no extension: choose another name", field, name)
		case !httpguts.ValidHeaderFieldValue(extensions[name]):
			return nil, fmt.Errorf("%s.%.40s has a line break or another control character: remove it", field, name)
		case size > maxExtensions:
			return nil, fmt.Errorf("%s has more than %d KiB: move some into the data", field, maxExtensions>>10)
		}
		header[http.CanonicalHeaderKey("Ce-"+name)] = extensions[name]
	}
	return header, nil
}

func planPing(obj trigger.Object, env trigger.Env) ([]delivery.Feed, error) {
	ping := obj.(*sourcesv1.PingSource)
	ping.Status.SinkURI = ""
	target, exists, sinkErr := env.Resolve("spec.sink", ping.Spec.Sink)
	policy, policyErr := env.Policy(nil, delivery.DefaultPolicy.Concurrency)
	data, dataErr := pingData(ping.Spec)
	header, headerErr := pingHeader(ping.Spec)
	if err := cmp.Or(sinkErr, policyErr, dataErr, headerErr); err != nil {
		return nil, err
	}
	if exists {
		ping.Status.SinkURI = target.URL
	}
	return []delivery.Feed{{Name: feedName, Target: target, Policy: policy, Source: source{
		uid: string(ping.UID), schedule: cmp.Or(ping.Spec.Schedule, everyMinute), zone: ping.Spec.Timezone, missed: missedAll,
		method: http.MethodPost, header: header, record: event.Record{
			Namespace: "pingsources.sources.knative.dev", Type: "dev.knative.sources.ping", Data: data,
			Source: "/apis/v1/namespaces/" + ping.Namespace + "/pingsources/" + ping.Name,
		},
	}}}, nil
}
