package corekinds

import (
	"cmp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

var events = kind[*corev1.Event]{
	plural: "events", empty: &corev1.Event{}, emptyList: &corev1.EventList{},
	shortNames: []string{"ev"},
	// An event's name begins with that of its subject, whatever form that kind allows.
	validName: nameIsPathSegment,
	ttl:       60 * 60,
	columns: []column[*corev1.Event]{
		text("Last Seen", func(e *corev1.Event) string { return ago(lastSeen(e)) }),
		text("Type", func(e *corev1.Event) string { return e.Type }),
		text("Reason", func(e *corev1.Event) string { return e.Reason }),
		text("Object", func(e *corev1.Event) string {
			return strings.ToLower(e.InvolvedObject.Kind) + "/" + e.InvolvedObject.Name
		}),
		text("Source", eventSource).wide(),
		text("Message", func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }),
		count("Count", func(e *corev1.Event) int { return max(1, int(e.Count)) }).wide(),
		nameColumn[*corev1.Event]().wide(),
	},
	selectable: func(e *corev1.Event) fields.Set {
		about := e.InvolvedObject
		return fields.Set{
			"involvedObject.apiVersion":      about.APIVersion,
			"involvedObject.kind":            about.Kind,
			"involvedObject.namespace":       about.Namespace,
			"involvedObject.name":            about.Name,
			"involvedObject.uid":             string(about.UID),
			"involvedObject.resourceVersion": about.ResourceVersion,
			"involvedObject.fieldPath":       about.FieldPath,
			"reason":                         e.Reason,
			"reportingComponent":             e.ReportingController,
			"source":                         eventSource(e),
			"type":                           e.Type,
		}
	},
	validate: func(e *corev1.Event) field.ErrorList {
		if ns := e.InvolvedObject.Namespace; ns != "" && ns != e.Namespace {
			return field.ErrorList{field.Invalid(field.NewPath("involvedObject", "namespace"), ns, "must be the event's own namespace")}
		}
		return nil
	},
}

func eventSource(e *corev1.Event) string { return cmp.Or(e.Source.Component, e.ReportingController) }

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	for _, t := range []time.Time{e.LastTimestamp.Time, e.EventTime.Time, e.FirstTimestamp.Time} {
		if !t.IsZero() {
			return t
		}
	}
	return e.CreationTimestamp.Time
}
