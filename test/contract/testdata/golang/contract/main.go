package kubeless

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/kubeless/kubeless/pkg/functions"
)

func handler(event functions.Event, context functions.Context) (string, error) {
	request, response := event.Extensions.Request, event.Extensions.Response
	switch event.Data {
	case "event":
		return strings.Join([]string{event.EventID, event.EventType, event.EventTime, event.EventNamespace}, "|"), nil
	case "context":
		return strings.Join([]string{context.FunctionName, context.Timeout, context.Runtime, context.MemoryLimit}, "|"), nil
	case "env":
		return os.Getenv("GREETING"), nil
	case "request":
		return strings.Join([]string{request.Method, request.URL.Path, request.FormValue("q"), request.Header.Get("X-Note")}, "|"), nil
	case "status":
		response.Header().Set("X-Made", "yes")
		response.WriteHeader(201)
		return "made", nil
	case "throw":
		panic("thrown on purpose")
	case "wait":
		fmt.Println("waiting")
		for {
			if _, err := os.Stat(os.Getenv("GATE")); err == nil {
				return "released", nil
			}
			time.Sleep(10 * time.Millisecond)
		}

	// The rest is Go's own.
	case "error":
		return "lost", errors.New("no luck")
	case "refuse":
		response.WriteHeader(403)
		return "", errors.New("not you")
	case "exit":
		runtime.Goexit()
	case "nil":
		panic(nil)
	case "write":
		fmt.Fprint(response, "written, ")
		return "returned", nil
	case "expire":
		<-event.Extensions.Context.Done()
		return event.Extensions.Context.Err().Error(), nil
	case "field=form":
		return request.FormValue("field"), nil
	}
	if strings.HasPrefix(event.Data, "header:") {
		response.Header().Set("X-Made", event.Data[7:])
		return "set", nil
	}
	return "text:" + event.Data, nil
}
