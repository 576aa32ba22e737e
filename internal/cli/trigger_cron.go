package cli

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	strictjson "sigs.k8s.io/json"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/kustomize/textfile"
)

var cronTriggers = &triggerKind{
	GroupVersionKind: functions.GroupVersion.WithKind("CronJobTrigger"),
	word:             "cronjob",
	aliases:          []string{"cron"},
	short:            "Call a function on a schedule",
	example:          `--function hello --schedule '0 3 * * *' --payload '{"full": true}'`,
	change:           "--time-zone Europe/Paris",
	fields: withDelivery(
		functionField("function"),
		triggerField{flag: "schedule", path: inSpec("schedule"), required: true, usage: "five cron `fields`, six with seconds first, or a descriptor such as @hourly"},
		triggerField{flag: "payload", letter: "p", path: inSpec("payload"), parse: parsePayload, usage: "the `JSON` to post; without any, the call is a GET"},
		triggerField{flag: "payload-from-file", letter: "f", path: inSpec("payload"), parse: readPayload, usage: "a `file` with the JSON to post"},
		triggerField{flag: "time-zone", path: inSpec("timeZone"), usage: "the schedule's `zone`, such as Europe/Paris; UTC at first"},
		triggerField{flag: "overlap", path: inSpec("overlap"), usage: "what a tick does while a call is under way, `Allow|Queue|Skip`"},
		triggerField{flag: "missed", path: inSpec("missed"), usage: "which ticks are made up for after the server was down, `All|Latest|None`"},
	),
	columns: []string{"SCHEDULE", "FUNCTION NAME"},
	cells:   func(s *triggerSpec) []string { return []string{s.Schedule, s.FunctionName} },
	source:  func(s *triggerSpec) string { return s.Schedule },
}

func parsePayload(_ *client, text string) (any, error) {
	var payload any
	repeats, err := strictjson.UnmarshalStrict([]byte(text), &payload, strictjson.DisallowDuplicateFields)
	if err != nil {
		return nil, fmt.Errorf(`this is not JSON (%w); write a value such as {"name": "world"}`, err)
	} else if len(repeats) > 0 {
		return nil, fmt.Errorf("%w; keep one", repeats[0])
	}
	return payload, nil
}

func readPayload(c *client, path string) (any, error) {
	data, err := c.readFile(path)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	return parsePayload(c, string(data))
}

// scheduleOf returns the trigger that `function deploy --schedule` makes.
func scheduleOf(fn *functions.Function, schedule string) *unstructured.Unstructured {
	obj := cronTriggers.newObject(fn.Namespace, fn.Name)
	obj.SetLabels(kubelessLabels(fn.Name))
	obj.Object["spec"] = fields{"function-name": fn.Name, "schedule": schedule}
	return obj
}
