package intake

import (
	"encoding/json"
	"net/http"
)

// The states of a Call.
const (
	Queued    = "queued"
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
)

// A Call is the state of an asynchronous call, as it is stored and as its client gets it.
type Call struct {
	ID       string  `json:"id"`
	State    string  `json:"state"`
	Attempts int     `json:"attempts,omitempty"`
	Result   *Result `json:"result,omitempty"`
}

// A Result is the last answer.
type Result struct {
	Status  int         `json:"status"`
	Headers http.Header `json:"headers,omitempty"`
	// Body is set if it is UTF-8, and BodyBase64 otherwise.
	Body       *string `json:"body,omitempty"`
	BodyBase64 []byte  `json:"bodyBase64,omitempty"`
	// Truncated says that the end of the body is missing.
	Truncated bool `json:"truncated,omitempty"`
}

// Encode returns a line of JSON.
func (c Call) Encode() []byte {
	text, _ := json.Marshal(c)
	return append(text, '\n')
}
