package v1beta1

// Kubeless's labels. Every function's Service and revisions have both.
const (
	CreatedByLabel, CreatedBy = "created-by", "kubeless"
	FunctionLabel             = "function"
)

// Annotations that a Function puts on its Service's template.
const (
	// ArtifactAnnotation names the built code, of the same namespace, that an instance has at /kubeless.
	ArtifactAnnotation = "rouse.dev/artifact"
	// ArchitectureAnnotation is the kubernetes.io/arch of the nodes that can run that code. Only a cluster has it.
	ArchitectureAnnotation = "rouse.dev/architecture"
	// CallTimeoutAnnotation is how long a call may hold an instance, such as "180s". One that takes
	// longer gets 408, and the instance is drained and replaced.
	CallTimeoutAnnotation = "rouse.dev/call-timeout"
)

// The parts of a FunctionContentType, which are joined by "+".
const (
	ContentText   = "text"
	ContentBase64 = "base64"
	ContentURL    = "url"
	// ContentUpload is a source that was sent to the server beforehand, and is named by its checksum.
	ContentUpload = "upload"

	ContentZip = "zip"
	ContentTar = "compressedtar"

	ContentDeps = "deps"
)

// ServicePortAnnotation, on a Function's Service, is the first port of its spec.service if that is
// neither 80 nor 8080. On a cluster the core Service then has that port too.
const ServicePortAnnotation = "rouse.dev/service-port"

// AppliedAnnotation, on a Function's Service, is a digest of what the Function last applied. The
// template cannot change without it.
const AppliedAnnotation = "rouse.dev/applied"

// KubelessFinalizer comes with exported manifests, and with Functions that Kubeless has stored. Rouse takes it off.
const KubelessFinalizer = "kubeless.io/function"
