// Package httptrigger says what an HTTPTrigger means, for admission and for its controller.
package httptrigger

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/settings"
)

const (
	nginx         = "nginx.ingress.kubernetes.io/"
	rewriteTarget = nginx + "rewrite-target"
	maxPath       = 1024
)

var (
	// These are how ingress-nginx is told, since its 0.22, to keep what follows the prefix.
	restGroup     = regexp.MustCompile(`(\(/\|\$\)|/\??)?\(\.\*\)$`)
	restReference = regexp.MustCompile(`\$[12]$`)

	// guardsIngress are those that keep clients out. To ignore one would let them in.
	guardsIngress = regexp.MustCompile(`/(auth-(url|type|secret|tls-secret)|[a-z]+-source-range|router\.middlewares|jwt-key|basic-auth-secret)$|konghq\.com/plugins$`)
	forIngress    = regexp.MustCompile(`^([^/]*\b(ingress\.kubernetes\.io|konghq\.com|nginx\.org|nginx\.com|cert-manager\.io|certmanager\.k8s\.io)/|kubernetes\.io/(ingress\.|tls-acme))`)
)

// Host returns the gateway's name for a trigger's host.
func Host(spec *functions.HTTPTriggerSpec) string {
	return cmp.Or(strings.ToLower(strings.TrimSuffix(spec.HostName, ".")), gateway.AnyHost)
}

// Prefix returns that of a trigger's rule.
func Prefix(spec *functions.HTTPTriggerSpec) (string, error) {
	return cleanPath("spec.path", restGroup.ReplaceAllString(spec.Path, ""))
}

// Rule checks a trigger, and returns as much of its rule as needs no other object.
func Rule(trigger *functions.HTTPTrigger, s *settings.Settings) (rule gateway.Path, warnings []string, err error) {
	spec, unread := &trigger.Spec, maps.Clone(trigger.Annotations)
	var prefixErr, baseErr, corsErr, guardErr error
	rule.Prefix, prefixErr = Prefix(spec)
	if target, set := unread[rewriteTarget]; set {
		delete(unread, rewriteTarget)
		target = restReference.ReplaceAllString(target, "")
		if rule.Base, baseErr = cleanPath("the annotation "+rewriteTarget, target); strings.HasSuffix(target, "/") {
			rule.Base += "/"
		}
	} else if spec.Gateway != "nginx" {
		rule.Base = rule.Prefix
	}
	rule.CORS, warnings, corsErr = takeCORS(spec.CORSEnable, unread)
	for _, key := range slices.Sorted(maps.Keys(unread)) {
		switch {
		case !forIngress.MatchString(key):
		case guardsIngress.MatchString(key):
			guardErr = errors.Join(guardErr, fmt.Errorf("the annotation %s would keep nobody out, since Rouse's own gateway serves the trigger: use spec.basic-auth-secret or a proxy in front, and remove it", key))
		default:
			warnings = append(warnings, fmt.Sprintf("the annotation %s has no effect: Rouse's own gateway serves the trigger", key))
		}
	}
	if strings.Contains(rule.Prefix, "/:") {
		warnings = append(warnings, "spec.path has no parameters, so its colon stands for itself: end it before that segment, and the function gets the rest")
	}
	_, routingErrs := s.Routing(trigger.Annotations)
	return rule, warnings, errors.Join(checkSpec(spec, s), prefixErr, baseErr, corsErr, guardErr, routingErrs.ToAggregate())
}

func checkSpec(spec *functions.HTTPTriggerSpec, s *settings.Settings) (err error) {
	wrong := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf(format, args...)) }
	if spec.FunctionName == "" {
		wrong("spec.function-name is missing: name a Function of this namespace")
	}
	for _, field := range [][2]string{{"function-name", spec.FunctionName}, {"tls-secret", spec.TLSSecret}, {"basic-auth-secret", spec.BasicAuthSecret}} {
		if field[1] != "" && len(validation.IsDNS1123Subdomain(field[1])) > 0 {
			wrong("spec.%s is %.80q, but must be a name of lower-case letters, digits and dashes", field[0], field[1])
		}
	}
	if !slices.Contains([]string{"", "nginx", "traefik", "kong"}, spec.Gateway) {
		wrong("spec.gateway is %.40q, but must be nginx, traefik or kong, or be left out", spec.Gateway)
	}
	if spec.TLSAcme && spec.TLSSecret != "" {
		wrong("spec.tls orders a certificate and spec.tls-secret names one: remove one of them")
	}
	switch host := Host(spec); {
	case spec.HostName == "":
		if spec.TLSAcme || spec.TLSSecret != "" {
			wrong("spec.host-name is missing: a certificate is for one host")
		}
	case spec.HostName == "." || !settings.IsHostName(host):
		wrong("spec.host-name is %.80q, but must be a name such as api.example.com, with no scheme, port or star; leave it out to answer for addresses and any other host", spec.HostName)
	case strings.HasSuffix("."+host, ".cluster.local") || strings.HasSuffix(host, s.LocalSuffix()):
		wrong("spec.host-name is %.80q, which is a name for calls between services: choose a public one", spec.HostName)
	}
	return err
}

// cleanPath returns a path in the form of gateway.Path's Prefix.
func cleanPath(field, text string) (clean string, err error) {
	decoded, err := url.PathUnescape(text)
	if err != nil || len(text) > maxPath || strings.ContainsAny(text, `*?#()[]{}|^$`) || strings.ContainsAny(decoded, `;\`) || strings.ContainsFunc(decoded, unicode.IsControl) {
		return "", fmt.Errorf("%s is %.80q, but must be a plain path such as /api/v1, with no pattern or query, of %d bytes at most", field, text, maxPath)
	}
	for name := range strings.SplitSeq(decoded, "/") {
		switch name {
		case "":
		case ".", "..", ".rouse":
			return "", fmt.Errorf("%s is %.80q, but must not have the segment %q", field, text, name)
		default:
			clean += "/" + name
		}
	}
	return clean, nil
}
