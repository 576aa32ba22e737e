package cli

import (
	"strings"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

var kafkaTriggers = &triggerKind{
	GroupVersionKind: functions.GroupVersion.WithKind("KafkaTrigger"),
	word:             "kafka",
	short:            "Call functions with the records of a Kafka topic",
	example:          "--trigger-topic orders --function-selector function=hello --brokers kafka:9092",
	change:           "--retry 3",
	fields: withDelivery(
		triggerField{flag: "trigger-topic", path: inSpec("topic"), required: true, usage: "the `topic` to read"},
		selectorField,
		triggerField{flag: "brokers", path: inSpec("brokers"), parse: parseList, usage: "`HOST:PORT` of some brokers, with commas between, in place of the server's KAFKA_BROKERS"},
		triggerField{flag: "secret", path: inSpec("secret"), usage: "the `name` of a Secret with TLS and SASL settings"},
	),
	columns: topicColumns, cells: topicCells, source: topicOf,
}

func parseList(_ *client, text string) (any, error) {
	items := []any{}
	for _, item := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		items = append(items, item)
	}
	return items, nil
}
