package measure

// The ways in which traces are sent, as Knative's settings name them.
const (
	OTLPOverHTTP = "http/protobuf"
	OTLPOverGRPC = "grpc"
)

// Exports says what is told of single requests. The zero value is nothing.
type Exports struct {
	RequestLog bool
	Traces     Traces
}

// Traces says where traces go.
type Traces struct {
	// Protocol is empty for none.
	Protocol string
	// Endpoint is a URL.
	Endpoint string
	// Rate is the share of the requests that are traced, of those whose clients have not chosen.
	Rate float64
}
