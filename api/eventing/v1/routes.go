package v1

import "time"

// The types here are the answers of Rouse's own routes on the API port:
//
//	GET    /apis/rouse.dev/v1/namespaces/NS/deadletters?after=ID&trigger=KIND/NAME   DeadLetterPage
//	GET    /apis/rouse.dev/v1/namespaces/NS/deadletters/ID                           DeadLetter, with its request
//	DELETE /apis/rouse.dev/v1/namespaces/NS/deadletters?trigger=KIND/NAME            removes all, or a trigger's
//	DELETE /apis/rouse.dev/v1/namespaces/NS/deadletters/ID
//	POST   /apis/rouse.dev/v1/namespaces/NS/deadletters/ID/proxy                     calls its target, and removes it on success

// A DeadLetter is an event that could not be delivered.
//
// +kubebuilder:object:generate=false
type DeadLetter struct {
	// ID counts up within a namespace.
	ID uint64 `json:"id"`
	// Trigger is KIND/NAME, with the kind in lower case. An asynchronous call has service/NAME.
	Trigger  string    `json:"trigger"`
	Target   string    `json:"target"`
	EventID  string    `json:"eventId"`
	Time     time.Time `json:"time"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`
	// Size is the body's, in bytes. BodyOmitted says that the storage would not take so many.
	Size        int  `json:"size"`
	BodyOmitted bool `json:"bodyOmitted,omitempty"`

	// These are left out of a list.
	Method  string              `json:"method,omitempty"`
	Path    string              `json:"path,omitempty"`
	Headers map[string][]string `json:"headers,omitempty"`
	Body    []byte              `json:"body,omitempty"`
}

// A DeadLetterPage holds the oldest letters first. More says that others follow the last.
//
// +kubebuilder:object:generate=false
type DeadLetterPage struct {
	Items []DeadLetter `json:"items"`
	More  bool         `json:"more,omitempty"`
}
