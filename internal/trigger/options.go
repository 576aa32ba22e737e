package trigger

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/sosodev/duration"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/delivery"
)

// Policy reads all of spec.delivery, which may be nil, but its sink's address.
func Policy(spec *eventingv1.DeliverySpec) (policy delivery.Policy, err error) {
	if policy = delivery.DefaultPolicy; spec == nil {
		return policy, nil
	}
	wrong := func(format string, args ...any) { err = errors.Join(err, fmt.Errorf("spec.delivery."+format, args...)) }
	if spec.Retry != nil {
		if policy.Retry = int(*spec.Retry); policy.Retry < 0 || policy.Retry > delivery.MaxRetry {
			wrong("retry is %d, but must be from 0 to %d", policy.Retry, delivery.MaxRetry)
		}
	}
	if policy.Linear = spec.BackoffPolicy == eventingv1.BackoffLinear; !policy.Linear && spec.BackoffPolicy != "" && spec.BackoffPolicy != eventingv1.BackoffExponential {
		wrong("backoffPolicy is %.40q, but must be linear or exponential", spec.BackoffPolicy)
	}
	read := func(field, text string, to *time.Duration) {
		if text == "" {
			return
		}
		d, parseErr := duration.Parse(text)
		if parseErr != nil || d.Negative || d.Years+d.Months+d.Weeks+d.Days > 0 || d.Hours*3600+d.Minutes*60+d.Seconds > delivery.MaxDelay.Seconds() {
			wrong("%s is %.40q, but must be an ISO 8601 duration of an hour at most, such as PT0.5S or PT2M", field, text)
			return
		}
		*to = d.ToTimeDuration()
	}
	read("backoffDelay", spec.BackoffDelay, &policy.Delay)
	read("timeout", spec.Timeout, &policy.Timeout)
	return policy, err
}

// Concurrency reads eventingv1.ConcurrencyAnnotation, and returns otherwise if that is not set.
func Concurrency(annotations map[string]string, otherwise int) (int, error) {
	text, set := annotations[eventingv1.ConcurrencyAnnotation]
	if !set {
		return otherwise, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > delivery.MaxConcurrency {
		return 0, fmt.Errorf("the annotation %s is %.40q, but must be a whole number from 1 to %d", eventingv1.ConcurrencyAnnotation, text, delivery.MaxConcurrency)
	}
	return n, nil
}

// CheckDelivery judges spec.delivery, which may be nil.
func CheckDelivery(spec *eventingv1.DeliverySpec) (warnings []string, err error) {
	_, err = Policy(spec)
	if spec == nil || spec.DeadLetterSink == nil {
		return nil, err
	}
	warnings, sinkErr := CheckDestination("spec.delivery.deadLetterSink", *spec.DeadLetterSink)
	return warnings, errors.Join(err, sinkErr)
}

// CheckDestination judges a field that says where events go.
func CheckDestination(field string, to eventingv1.Destination) (warnings []string, err error) {
	if to.Audience != "" {
		warnings = append(warnings, field+".audience has no effect: Rouse sends no OIDC token")
	}
	if to.CACerts != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(to.CACerts)) {
		return warnings, fmt.Errorf("%s.CACerts must hold certificates in PEM", field)
	}
	uri, err := url.Parse(to.URI)
	switch {
	case err != nil:
		return warnings, fmt.Errorf("%s.uri is no URL: %w", field, errors.Unwrap(err))
	case to.Ref == nil && (uri.Scheme != "http" && uri.Scheme != "https" || uri.Hostname() == ""):
		return warnings, fmt.Errorf("%s needs a ref, or a uri that begins with http:// or https://", field)
	case uri.User != nil:
		return warnings, fmt.Errorf("%s.uri has a user name, which is not sent: remove it", field)
	case to.Ref == nil:
		return warnings, nil
	case uri.Host != "" || uri.Scheme != "":
		return warnings, fmt.Errorf("%s has a ref, so its uri must be a path: remove one of them", field)
	}
	if version, err := schema.ParseGroupVersion(to.Ref.APIVersion); err != nil || version.Version == "" || to.Ref.Kind == "" {
		return warnings, fmt.Errorf("%s.ref needs an apiVersion and a kind, such as serving.knative.dev/v1 and Service", field)
	}
	if err = CheckName(field+".ref.name", to.Ref.Name); err == nil && to.Ref.Namespace != "" {
		err = CheckName(field+".ref.namespace", to.Ref.Namespace)
	}
	return warnings, err
}

// CheckName judges a field that must name an object.
func CheckName(field, name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%s is %.80q, but must be a name of lower-case letters, digits and dashes", field, name)
	}
	return nil
}

// CheckSelector judges spec.functionSelector.
func CheckSelector(selector metav1.LabelSelector) (warnings []string, err error) {
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return nil, fmt.Errorf("spec.functionSelector is wrong: %w", err)
	}
	if parsed.Empty() {
		warnings = []string{"spec.functionSelector has no matchLabels, so every Function of the namespace gets every message"}
	}
	return warnings, nil
}
