package v1

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionType names one aspect of an object's state.
type ConditionType string

// ConditionReady sums up the other conditions. Every kind has it.
const ConditionReady ConditionType = "Ready"

// The conditions of a Service.
const (
	ConditionConfigurationsReady ConditionType = "ConfigurationsReady"
	ConditionRoutesReady         ConditionType = "RoutesReady"
)

// The conditions of a Revision. Active has SeverityInfo and no part in Ready.
const (
	ConditionResourcesAvailable ConditionType = "ResourcesAvailable"
	ConditionContainerHealthy   ConditionType = "ContainerHealthy"
	ConditionActive             ConditionType = "Active"
)

// The conditions of a Route.
const (
	ConditionAllTrafficAssigned     ConditionType = "AllTrafficAssigned"
	ConditionIngressReady           ConditionType = "IngressReady"
	ConditionCertificateProvisioned ConditionType = "CertificateProvisioned"
)

// ConditionSeverity says how much it matters that a condition is False.
type ConditionSeverity string

// The severities. Only conditions of SeverityError count towards Ready.
const (
	SeverityError   ConditionSeverity = ""
	SeverityWarning ConditionSeverity = "Warning"
	SeverityInfo    ConditionSeverity = "Info"
)

// Condition is one aspect of an object's state.
type Condition struct {
	// The aspect described, such as Ready.
	Type ConditionType `json:"type"`
	// True, False, or Unknown while work is under way.
	Status corev1.ConditionStatus `json:"status"`
	// Empty if the condition counts towards Ready, otherwise Warning or Info.
	Severity ConditionSeverity `json:"severity,omitempty"`
	// When the condition last changed.
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
	// The cause as one word, for programs.
	Reason string `json:"reason,omitempty"`
	// The cause as a sentence, for people.
	Message string `json:"message,omitempty"`
}

// Status is the part of a status that all kinds share.
type Status struct {
	// The metadata.generation that this status describes. Until the two are equal, the conditions are about an older spec.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// The state of the object, by aspect. Ready sums up the others.
	Conditions []Condition `json:"conditions,omitempty"`
	// Further facts that the platform reports about the object.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Condition returns the condition of type t, with status Unknown if there is none.
func (s *Status) Condition(t ConditionType) Condition {
	for _, c := range s.Conditions {
		if c.Type == t {
			return c
		}
	}
	return Condition{Type: t, Status: corev1.ConditionUnknown}
}

// Set adds c or replaces the condition of its type, and keeps the list sorted by type.
// It ignores c.LastTransitionTime: the time moves to now only if another field changed.
func (s *Status) Set(c Condition) {
	i := slices.IndexFunc(s.Conditions, func(old Condition) bool { return old.Type == c.Type })
	if i >= 0 {
		c.LastTransitionTime = s.Conditions[i].LastTransitionTime
		if c == s.Conditions[i] {
			return
		}
	}
	// JSON keeps whole seconds, and a status must equal its stored copy.
	c.LastTransitionTime = metav1.Now().Rfc3339Copy()
	if i >= 0 {
		s.Conditions[i] = c
	} else {
		s.Conditions = append(s.Conditions, c)
	}
	slices.SortFunc(s.Conditions, func(a, b Condition) int { return strings.Compare(string(a.Type), string(b.Type)) })
}

// Summarize sets Ready from the dependents. Ready takes the status, reason and message
// of the first that is False, or else of the first that is Unknown, preferring one that
// gives a reason. If all are True, so is Ready.
func (s *Status) Summarize(dependents ...ConditionType) {
	ready := Condition{Type: ConditionReady, Status: corev1.ConditionTrue}
	for _, t := range dependents {
		c := s.Condition(t)
		if c.Status == corev1.ConditionFalse {
			ready.Status, ready.Reason, ready.Message = c.Status, c.Reason, c.Message
			break
		}
		if c.Status != corev1.ConditionTrue && ready.Reason == "" && ready.Message == "" {
			ready.Status, ready.Reason, ready.Message = corev1.ConditionUnknown, c.Reason, c.Message
		}
	}
	s.Set(ready)
}

func (s *Status) readyIs(want corev1.ConditionStatus, generation int64) bool {
	return s.ObservedGeneration == generation && s.Condition(ConditionReady).Status == want
}
