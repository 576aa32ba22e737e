package corekinds

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A core Service is a record only: no address is allocated for it, and nothing proxies to it.
var services = kind[*corev1.Service]{
	plural: "services", empty: &corev1.Service{}, emptyList: &corev1.ServiceList{},
	shortNames: []string{"svc"},
	categories: []string{"all"},
	validName:  validation.NameIsDNSLabel,
	columns: []column[*corev1.Service]{
		nameColumn[*corev1.Service](),
		text("Type", func(s *corev1.Service) string { return string(s.Spec.Type) }),
		text("Cluster-IP", func(s *corev1.Service) string { return cmp.Or(s.Spec.ClusterIP, none) }),
		text("External-IP", func(s *corev1.Service) string {
			return cmp.Or(s.Spec.ExternalName, strings.Join(s.Spec.ExternalIPs, ","), none)
		}),
		text("Port(s)", func(s *corev1.Service) string {
			var ports []string
			for _, p := range s.Spec.Ports {
				ports = append(ports, fmt.Sprintf("%d/%s", p.Port, p.Protocol))
			}
			return cmp.Or(strings.Join(ports, ","), none)
		}),
		ageColumn[*corev1.Service](),
		text("Selector", func(s *corev1.Service) string { return labels.FormatLabels(s.Spec.Selector) }).wide(),
	},
	selectable: func(s *corev1.Service) fields.Set {
		return fields.Set{"spec.type": string(s.Spec.Type), "spec.clusterIP": s.Spec.ClusterIP}
	},
	defaults: func(s *corev1.Service) {
		s.Spec.Type = cmp.Or(s.Spec.Type, corev1.ServiceTypeClusterIP)
		s.Spec.SessionAffinity = cmp.Or(s.Spec.SessionAffinity, corev1.ServiceAffinityNone)
		for i := range s.Spec.Ports {
			p := &s.Spec.Ports[i]
			p.Protocol = cmp.Or(p.Protocol, corev1.ProtocolTCP)
			p.TargetPort = cmp.Or(p.TargetPort, intstr.FromInt32(p.Port))
		}
	},
	created:  func(s *corev1.Service) { s.Status = corev1.ServiceStatus{} },
	validate: validateService,
	parts: []part[*corev1.Service]{
		{"status", []any{"status"}, func(to, from *corev1.Service) { to.Status = from.Status }},
	},
}

func validateService(s *corev1.Service) field.ErrorList {
	spec := field.NewPath("spec")
	errs := append(metav1validation.ValidateLabels(s.Spec.Selector, spec.Child("selector")),
		oneOf(spec.Child("type"), s.Spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)...)
	if s.Spec.Type == corev1.ServiceTypeExternalName {
		host := strings.TrimSuffix(s.Spec.ExternalName, ".")
		errs = append(errs, invalid(spec.Child("externalName"), s.Spec.ExternalName, utilvalidation.IsDNS1123Subdomain(host))...)
	} else if len(s.Spec.Ports) == 0 && s.Spec.ClusterIP != corev1.ClusterIPNone {
		errs = append(errs, field.Required(spec.Child("ports"), "name a port, or set clusterIP to None"))
	}
	named := map[string]bool{}
	for i, p := range s.Spec.Ports {
		path := spec.Child("ports").Index(i)
		errs = append(errs, invalid(path.Child("port"), p.Port, utilvalidation.IsValidPortNum(int(p.Port)))...)
		errs = append(errs, oneOf(path.Child("protocol"), p.Protocol, corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP)...)
		switch {
		case p.Name == "" && len(s.Spec.Ports) > 1:
			errs = append(errs, field.Required(path.Child("name"), "each of several ports needs a name"))
		case named[p.Name]:
			errs = append(errs, field.Duplicate(path.Child("name"), p.Name))
		}
		named[p.Name] = true
	}
	return errs
}
