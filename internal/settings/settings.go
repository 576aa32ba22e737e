// Package settings reads the platform's settings from Knative's config-* ConfigMaps, and
// combines them with the annotations of an object.
package settings

import (
	"strings"
	"text/template"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/measure"
)

// Namespace is where the ConfigMaps live.
const Namespace = "knative-serving"

// Settings is a snapshot of all settings, made by Default, ForCluster or Parse. Goroutines
// share it, so nothing in it may be changed once it is in use.
type Settings struct {
	Defaults   Defaults
	Autoscaler Autoscaler
	Features   Features
	Deployment Deployment
	Network    Network
	// Domains is config-domain, in order of precedence. The last one matches everything.
	Domains []Domain
	GC      GC
	// Exports is config-observability.
	Exports measure.Exports
	// Runtimes is the built-in table, extended by config-runtimes.
	Runtimes language.Table
	// Cluster is nil on one machine.
	Cluster *Cluster
}

// Defaults is config-defaults: what a revision gets where its template says nothing.
type Defaults struct {
	TimeoutSeconds, MaxTimeoutSeconds int64
	// ResponseStartTimeoutSeconds and IdleTimeoutSeconds are off at 0.
	ResponseStartTimeoutSeconds, IdleTimeoutSeconds int64

	ContainerConcurrency, MaxContainerConcurrency int64
	AllowZeroContainerConcurrency                 bool

	// EnableServiceLinks is nil to leave the field unset.
	EnableServiceLinks *bool
	Requests, Limits   corev1.ResourceList

	containerName, initContainerName *template.Template
}

// Autoscaler is config-autoscaler. Settings.Scaling combines it with a revision's annotations.
type Autoscaler struct {
	Class                        string
	ConcurrencyTarget, RPSTarget float64
	// ConcurrencyUtilization, PanicWindow and PanicThreshold are percentages.
	ConcurrencyUtilization, PanicWindow, PanicThreshold float64
	UpRate, DownRate                                    float64
	StableWindow, DownDelay, Retention                  time.Duration
	// Max and MaxLimit are no bound at 0.
	Min, Max, MaxLimit, Initial   int
	AllowZeroInitial, ScaleToZero bool
}

// Deployment is config-deployment.
type Deployment struct {
	ProgressDeadline        time.Duration
	DigestResolutionTimeout time.Duration
}

// Network is config-network. Settings.Host applies its templates.
type Network struct {
	RolloutDuration               time.Duration
	AutocreateClusterDomainClaims bool
	// DefaultExternalScheme is the scheme of URLs for which Rouse holds no certificate.
	DefaultExternalScheme string
	ExternalDomainTLS     bool
	// RedirectHTTP sends plain requests to HTTPS.
	RedirectHTTP bool
	// TrustedKeyHosts, each with its port, may serve an issuer's keys without TLS or from the gateway's own machine.
	TrustedKeyHosts []string

	domainTemplate, tagTemplate *template.Template
}

// Disabled stands for a limit of GC that is switched off.
const Disabled = -1

// GC is config-gc: which revisions without a Route are kept. All but MinNonActive may be Disabled.
type GC struct {
	RetainSinceCreate, RetainSinceLastActive time.Duration
	MinNonActive, MaxNonActive               int
}

// Default returns the settings of a platform without ConfigMaps, whose hosts end in domain.
func Default(domain string) *Settings {
	return &Settings{
		Runtimes: language.Builtin(),
		Defaults: Defaults{
			TimeoutSeconds:                300,
			MaxTimeoutSeconds:             600,
			ResponseStartTimeoutSeconds:   300,
			MaxContainerConcurrency:       1000,
			AllowZeroContainerConcurrency: true,
			EnableServiceLinks:            new(false),
			Requests:                      corev1.ResourceList{},
			Limits:                        corev1.ResourceList{},
			containerName:                 template.Must(newTemplate("user-container")),
			initContainerName:             template.Must(newTemplate("init-container")),
		},
		Autoscaler: Autoscaler{
			Class:                  classKPA,
			ConcurrencyTarget:      100,
			RPSTarget:              200,
			ConcurrencyUtilization: defaultUtilization,
			PanicWindow:            10,
			PanicThreshold:         200,
			UpRate:                 1000,
			DownRate:               2,
			StableWindow:           time.Minute,
			Initial:                1,
			ScaleToZero:            true,
		},
		Features: defaultFeatures(),
		Deployment: Deployment{
			ProgressDeadline:        10 * time.Minute,
			DigestResolutionTimeout: 10 * time.Second,
		},
		Network: Network{
			AutocreateClusterDomainClaims: true,
			DefaultExternalScheme:         "http",
			ExternalDomainTLS:             true,
			domainTemplate:                template.Must(newTemplate("{{.Name}}.{{.Namespace}}.{{.Domain}}")),
			tagTemplate:                   template.Must(newTemplate("{{.Tag}}-{{.Name}}")),
		},
		Domains: []Domain{{Name: strings.ToLower(domain)}},
		GC: GC{
			RetainSinceCreate:     48 * time.Hour,
			RetainSinceLastActive: 15 * time.Hour,
			MinNonActive:          20,
			MaxNonActive:          1000,
		},
	}
}

// ContainerName returns the name of a nameless container in the template of parent.
// It is empty if the operator's template fails for that object.
func (d *Defaults) ContainerName(parent metav1.ObjectMeta) string {
	name, _ := render(d.containerName, parent)
	return name
}

// InitContainerName is ContainerName for init containers.
func (d *Defaults) InitContainerName(parent metav1.ObjectMeta) string {
	name, _ := render(d.initContainerName, parent)
	return name
}

// ProgressDeadline returns how long an instance of a revision with these annotations may take to become ready.
func (s *Settings) ProgressDeadline(annotations map[string]string) time.Duration {
	if value, ok := annotations[servingv1.ProgressDeadlineAnnotation]; ok {
		if deadline, err := ParseProgressDeadline(value); err == nil {
			return deadline
		}
	}
	return s.Deployment.ProgressDeadline
}

// ParseProgressDeadline reads a progress deadline. The error says what is allowed.
func ParseProgressDeadline(value string) (deadline time.Duration, err error) {
	err = wholeSeconds(&deadline, time.Second, forever)(value)
	return deadline, err
}

// ReservedPorts are those that Knative keeps for its sidecar.
var ReservedPorts = []int32{8008, 8012, 8013, 8022, 9090, 9091}
