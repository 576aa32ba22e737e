// Package doctor checks whether Rouse can run on a machine. It tries what it can in namespaces of its own, and
// leaves nothing changed. Package install has the checks of a cluster.
package doctor

import "fmt"

// A Result is how a check has come out.
type Result string

// Rouse runs with a Warning, but without something that its user may expect.
const (
	OK      Result = "ok"
	Warning Result = "warning"
	Failure Result = "failure"
)

// A Finding's message names the remedy, unless it is OK.
type Finding struct {
	Check   string `json:"check"`
	Result  Result `json:"result"`
	Message string `json:"message"`
}

// Findings are in the order of their checks.
type Findings []Finding

// Add appends one.
func (f *Findings) Add(check string, result Result, format string, args ...any) {
	*f = append(*f, Finding{check, result, fmt.Sprintf(format, args...)})
}

// Judge appends a Failure for an error, which names its remedy, and otherwise what is fine.
func (f *Findings) Judge(check string, err error, fine string) {
	if err != nil {
		f.Add(check, Failure, "%v", err)
	} else {
		f.Add(check, OK, "%s", fine)
	}
}
