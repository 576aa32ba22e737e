// Package kinds lists the kinds of trigger that the delivery engine runs.
package kinds

import (
	"rouse.dev/rouse/internal/trigger"
	"rouse.dev/rouse/internal/trigger/broker"
)

// All is what admission checks and the controller runs.
var All = []trigger.Kind{
	broker.Kind,
}
