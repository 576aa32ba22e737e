package v1beta1

// The types here are the answers of Rouse's own routes on the API port:
//
//	GET /apis/rouse.dev/v1/runtimes                                  []Runtime
//	PUT /apis/rouse.dev/v1/namespaces/NS/sources/sha256:HEX          stores an upload; HEAD asks for it
//	GET /apis/rouse.dev/v1/namespaces/NS/builds/NAME/log             the last build's output, until that ends
//	GET /apis/rouse.dev/v1/namespaces/NS/functions/NAME/calls        []Calls
//	ANY /apis/rouse.dev/v1/namespaces/NS/functions/NAME/proxy/PATH   calls the function
//
// What streams is named log or proxy: a cluster's API server cuts any other request off after 60 seconds.

// MaxSource is the most bytes of an upload or a download.
const MaxSource = 256 << 20

// Runtime is one row of a server's runtime table.
//
// +kubebuilder:object:generate=false
type Runtime struct {
	Name string `json:"name"`
	// Plain says that the name promises no version, as python does and python3.8 does not.
	Plain bool `json:"plain,omitempty"`
	// Retired says that Kubeless itself had dropped the name.
	Retired        bool   `json:"retired,omitempty"`
	Suffix         string `json:"suffix,omitempty"`
	DependencyFile string `json:"dependencyFile,omitempty"`
	Image          string `json:"image,omitempty"`
}

// Calls counts the calls of one HTTP method to a function's present revisions, since the server started.
//
// +kubebuilder:object:generate=false
type Calls struct {
	Method string `json:"method"`
	Total  int64  `json:"total"`
	// Failures are the calls that timed out, or ended with a status of 500 or more.
	Failures int64   `json:"failures"`
	Seconds  float64 `json:"seconds"`
}
