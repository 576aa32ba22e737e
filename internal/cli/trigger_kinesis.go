package cli

import (
	functions "rouse.dev/rouse/api/functions/v1beta1"
)

var kinesisTriggers = &triggerKind{
	GroupVersionKind: functions.GroupVersion.WithKind("KinesisTrigger"),
	word:             "kinesis",
	short:            "Call a function with the records of a Kinesis stream",
	example:          "--function-name hello --aws-region eu-west-1 --stream orders --secret aws",
	change:           "--unset shard-id",
	fields: withDelivery(
		functionField("function-name"),
		triggerField{flag: "aws-region", path: inSpec("aws-region"), required: true, usage: "the stream's `region`"},
		triggerField{flag: "stream", path: inSpec("stream"), required: true, usage: "the stream's `name`"},
		triggerField{flag: "shard-id", path: inSpec("shard"), usage: "one `shard` to read, in place of all"},
		triggerField{flag: "secret", path: inSpec("secret"), required: true, usage: "the `name` of a Secret with the keys aws_access_key_id and aws_secret_access_key"},
		triggerField{flag: "endpoint", path: inSpec("endpoint"), usage: "a `URL` in place of the region's own"},
	),
	columns: []string{"REGION", "STREAM", "SHARD", "FUNCTION NAME"},
	cells:   func(s *triggerSpec) []string { return []string{s.Region, s.Stream, s.Shard, s.FunctionName} },
	source:  func(s *triggerSpec) string { return s.Stream + prefixed("/", s.Shard) },
}
