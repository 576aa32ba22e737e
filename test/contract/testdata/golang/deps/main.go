package kubeless

import (
	"example.test/greeting"
	"github.com/kubeless/kubeless/pkg/functions"
)

func handler(functions.Event, functions.Context) (string, error) { return greeting.Text, nil }
