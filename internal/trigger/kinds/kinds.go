// Package kinds lists the kinds of trigger that the delivery engine runs.
package kinds

import (
	"rouse.dev/rouse/internal/trigger"
	"rouse.dev/rouse/internal/trigger/broker"
	"rouse.dev/rouse/internal/trigger/cron"
	"rouse.dev/rouse/internal/trigger/kafka"
	"rouse.dev/rouse/internal/trigger/kinesis"
	"rouse.dev/rouse/internal/trigger/nats"
)

// All is what admission checks and the controller runs.
var All = []trigger.Kind{
	broker.Kind,
	cron.CronJob,
	cron.Ping,
	kafka.Kind,
	kinesis.Kind,
	nats.Kind,
}
