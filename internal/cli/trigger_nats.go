package cli

import (
	functions "rouse.dev/rouse/api/functions/v1beta1"
)

var natsTriggers = &triggerKind{
	GroupVersionKind: functions.GroupVersion.WithKind("NATSTrigger"),
	word:             "nats",
	short:            "Call functions with the messages of a NATS subject",
	example:          "--trigger-topic orders --function-selector function=hello --url nats://nats:4222",
	change:           "--trigger-topic 'orders.*'",
	fields: withDelivery(
		triggerField{flag: "trigger-topic", path: inSpec("topic"), required: true, usage: "the `subject` to read, which may have wildcards"},
		selectorField,
		triggerField{flag: "url", path: inSpec("url"), usage: "the NATS server's `URL`, or several with commas between, in place of the server's NATS_URL"},
		triggerField{flag: "secret", path: inSpec("secret"), usage: "the `name` of a Secret with TLS settings and credentials"},
	),
	columns: topicColumns, cells: topicCells, source: topicOf,
}
