// Package kinds lists the kinds of trigger that the delivery engine runs.
package kinds

import (
	"rouse.dev/rouse/internal/trigger"
)

// All is what admission checks and the controller runs.
var All = []trigger.Kind{}
