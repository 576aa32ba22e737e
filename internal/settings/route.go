package settings

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/delivery"
)

const networkingPrefix = "networking.knative.dev/"

// RouteAnnotations are Rouse's own that Routing and Policy read.
var RouteAnnotations = append([]string{servingv1.StickyAnnotation, servingv1.AsyncAnnotation, servingv1.AsyncRetryAnnotation, eventingv1.ConcurrencyAnnotation}, PolicyAnnotations...)

// Routing is how a Route or DomainMapping treats its requests.
type Routing struct {
	// Rollout and Sticky are off at 0.
	Rollout, Sticky time.Duration
	// AutoTLS lets its hosts have certificates other than one that it names.
	AutoTLS      bool
	RedirectHTTP bool
	// Async lets clients have their calls stored.
	Async                        bool
	AsyncRetry, AsyncConcurrency int
}

// Routing lays an object's annotations over config-network. The errors are as those of Scaling.
func (s *Settings) Routing(annotations map[string]string) (Routing, field.ErrorList) {
	r := Routing{
		Rollout: s.Network.RolloutDuration, RedirectHTTP: s.Network.RedirectHTTP,
		AsyncRetry: delivery.DefaultPolicy.Retry, AsyncConcurrency: delivery.DefaultPolicy.Concurrency,
	}
	var errs field.ErrorList
	// The present spelling comes last, and wins.
	read := func(set setter, keys ...string) {
		for _, key := range keys {
			if value, ok := annotations[key]; ok {
				if err := set(value); err != nil {
					errs = append(errs, field.Invalid(field.NewPath(key), value, err.Error()))
				}
			}
		}
	}
	read(wholeSeconds(&r.Rollout, 0, forever), servingv1.RolloutDurationCamelAnnotation, servingv1.RolloutDurationAnnotation)
	read(wholeSeconds(&r.Sticky, 0, forever), servingv1.StickyAnnotation)
	read(choice(&r.RedirectHTTP, httpProtocols), networkingPrefix+"httpOption", networkingPrefix+"http-protocol")
	read(boolean(&r.Async), servingv1.AsyncAnnotation)
	read(integer(&r.AsyncRetry, 0, delivery.MaxRetry), servingv1.AsyncRetryAnnotation)
	read(integer(&r.AsyncConcurrency, 1, delivery.MaxConcurrency), eventingv1.ConcurrencyAnnotation)
	var noTLS bool
	read(boolean(&noTLS), networkingPrefix+"disableAutoTLS", networkingPrefix+"disable-auto-tls", networkingPrefix+"disable-external-domain-tls")
	r.AutoTLS = s.Network.ExternalDomainTLS && !noTLS
	return r, errs
}

var httpProtocols = map[string]bool{"Enabled": false, "Redirected": true}
