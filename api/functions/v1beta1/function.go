package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// Function runs source code behind a URL. It is built once, and then owns the template of a
// Service of the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=all
// +kubebuilder:printcolumn:name="URL",type=string,JSONPath=`.status.url`
// +kubebuilder:printcolumn:name="Runtime",type=string,JSONPath=`.spec.runtime`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.build.version`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=='Ready')].reason`
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// The source, and how to run it.
	Spec FunctionSpec `json:"spec,omitempty"`
	// What the platform has observed. Users do not set it.
	Status FunctionStatus `json:"status,omitempty,omitzero"`
}

// IsReady reports whether Ready is True for the current spec.
func (f *Function) IsReady() bool { return f.readyIs(corev1.ConditionTrue) }

// IsFailed reports whether Ready is False for the current spec.
func (f *Function) IsFailed() bool { return f.readyIs(corev1.ConditionFalse) }

func (f *Function) readyIs(want corev1.ConditionStatus) bool {
	return f.Status.ObservedGeneration == f.Generation && f.Status.Condition(servingv1.ConditionReady).Status == want
}

// FunctionList is a list of Functions.
//
// +kubebuilder:object:root=true
type FunctionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Function `json:"items"`
}

// FunctionSpec is the source of a function, and how to run it.
type FunctionSpec struct {
	// The language, such as python, or one of Kubeless's names, such as python3.8. It is needed unless the deployment names an image.
	Runtime string `json:"runtime,omitempty"`
	// MODULE.FUNCTION. Without one, the source is a whole program that listens on $PORT.
	Handler string `json:"handler,omitempty"`
	// The source text, base64 data or URL. For an upload it is only a label.
	Function string `json:"function,omitempty"`
	// What function holds: text (the default), base64, url or upload; then +zip or +compressedtar for an archive; then +deps to install from the dependency file inside it.
	FunctionContentType string `json:"function-content-type,omitempty"`
	// sha256:HEX of the decoded or downloaded bytes. It also names an upload.
	Checksum string `json:"checksum,omitempty"`
	// How many seconds a call may take, as a string. The default is "180".
	Timeout string `json:"timeout,omitempty"`
	// The text of the runtime's dependency file, such as requirements.txt.
	Deps string `json:"deps,omitempty"`

	// Part of a Deployment. Its Pod template gives the environment, resources and volumes, and its replicas the least number of instances.
	// +kubebuilder:pruning:PreserveUnknownFields
	Deployment *runtime.RawExtension `json:"deployment,omitempty"`
	// The spec of a core Service. The targetPort of its first port is where the function listens.
	// +kubebuilder:pruning:PreserveUnknownFields
	Service *runtime.RawExtension `json:"service,omitempty"`
	// A whole HorizontalPodAutoscaler, of any version. It counts if it has a name and names a target.
	// +kubebuilder:pruning:PreserveUnknownFields
	HorizontalPodAutoscaler *runtime.RawExtension `json:"horizontalPodAutoscaler,omitempty"`
}

// The conditions of a Function, beside Ready.
const (
	// ConditionBuilt is about the present source. While it is not True, the last good revision serves.
	ConditionBuilt servingv1.ConditionType = "Built"
	// ConditionServiceReady is the Ready of the Service, once that has the present template.
	ConditionServiceReady servingv1.ConditionType = "ServiceReady"
)

// The reasons of ConditionBuilt.
const (
	// ReasonBuilding goes with Unknown: the build's output can be followed.
	ReasonBuilding = "Building"
	// ReasonBuildFailed goes with False, and the message quotes the tool.
	ReasonBuildFailed = "BuildFailed"
)

// FunctionStatus is the observed state of a Function.
type FunctionStatus struct {
	servingv1.Status                    `json:",inline"`
	servingv1.ConfigurationStatusFields `json:",inline"`

	// Where the function answers.
	URL string `json:"url,omitempty"`
	// The address for callers inside the platform.
	Address *servingv1.Addressable `json:"address,omitempty"`
	// The last build that succeeded.
	Build *Build `json:"build,omitempty"`
	// The metadata.generation of the last build that ran, and so has output. A spec that needs no new build leaves it as it is.
	OutputGeneration int64 `json:"outputGeneration,omitempty"`
	// What does not keep the function from running, but may surprise.
	Warnings []string `json:"warnings,omitempty"`
}

// The values of Build.Toolchain.
const (
	ToolchainHost  = "host"
	ToolchainImage = "image"
)

// Build describes built code.
type Build struct {
	// The last metadata.generation for which this is the code.
	Generation int64 `json:"generation,omitempty"`
	// The name of the built code, as in the annotation rouse.dev/artifact of its revisions.
	Artifact string `json:"artifact,omitempty"`
	// The checksum of the source.
	Source string `json:"source,omitempty"`
	// Whose toolchain builds and runs it: host, or image.
	Toolchain string `json:"toolchain,omitempty"`
	// The runtime's image, or host.rouse.local/RUNTIME.
	Image string `json:"image,omitempty"`
	// That image, pinned.
	ImageDigest string `json:"imageDigest,omitempty"`
	// The toolchain's version, such as 3.11.7.
	Version string `json:"version,omitempty"`
}
