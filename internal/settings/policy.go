package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/access"
)

// PolicyAnnotations are those that Policy reads.
var PolicyAnnotations = []string{
	servingv1.JWTIssuerAnnotation, servingv1.JWTAudiencesAnnotation, servingv1.JWKSURLAnnotation, servingv1.RateLimitAnnotation, servingv1.CallersAnnotation,
}

// TriggerKinds are those that a list of callers may name.
var TriggerKinds = []string{"cronjobtrigger", "kafkatrigger", "kinesistrigger", "natstrigger", "pingsource", "trigger"}

const (
	maxListed     = 100
	maxPolicyText = 2048
	maxRate       = 1_000_000
)

var ratePeriods = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": access.MaxPeriod}

// Policy reads an object's annotations, and returns nil if they ask for nothing. With an error the policy is
// Broken. The errors are as those of Scaling. The policy's owner is left to the caller.
func (s *Settings) Policy(annotations map[string]string) (*access.Policy, field.ErrorList) {
	var policy access.Policy
	var token access.JWT
	var errs field.ErrorList
	wrong := func(key string, err error) {
		errs = append(errs, field.Invalid(field.NewPath(key), annotations[key], err.Error()))
	}
	has := func(key string) bool {
		_, found := annotations[key]
		return found
	}
	setters := map[string]setter{
		servingv1.JWTIssuerAnnotation:    policyText(&token.Issuer),
		servingv1.JWKSURLAnnotation:      policyText(&token.Keys),
		servingv1.JWTAudiencesAnnotation: entries(&token.Audiences, func(entry string) error { return policyText(new(string))(entry) }),
		servingv1.CallersAnnotation:      entries(&policy.Callers, checkCaller),
		servingv1.RateLimitAnnotation:    rateLimit(&policy.Rate),
	}
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if set := setters[key]; set != nil {
			if err := set(strings.TrimSpace(annotations[key])); err != nil {
				wrong(key, err)
			}
		} else if IsPolicy(key) {
			wrong(key, errors.New("is not an annotation that Rouse knows, and would protect nothing: those of a policy are "+strings.Join(PolicyAnnotations, ", ")))
		}
	}
	if has(servingv1.JWTIssuerAnnotation) || has(servingv1.JWTAudiencesAnnotation) || has(servingv1.JWKSURLAnnotation) {
		policy.JWT, token.Trusted = &token, s.Network.TrustedKeyHosts
		if !has(servingv1.JWTIssuerAnnotation) {
			wrong(servingv1.JWTIssuerAnnotation, errors.New("must be set, to the iss of the tokens"))
		}
		if !has(servingv1.JWTAudiencesAnnotation) {
			wrong(servingv1.JWTAudiencesAnnotation, errors.New("must be set, or a token that the issuer has made for any other service would pass"))
		}
		if token.Keys != "" {
			if err := access.CheckURL(token.Keys, token.Trusted); err != nil {
				wrong(servingv1.JWKSURLAnnotation, err)
			}
		} else if err := access.CheckURL(token.Issuer, token.Trusted); err != nil && token.Issuer != "" && !has(servingv1.JWKSURLAnnotation) {
			wrong(servingv1.JWTIssuerAnnotation, fmt.Errorf("%w; or give the keys' URL in %s", err, servingv1.JWKSURLAnnotation))
		}
	}
	switch {
	case len(errs) > 0:
		return &access.Policy{Broken: true}, errs
	case !slices.ContainsFunc(PolicyAnnotations, has):
		return nil, nil
	}
	return &policy, nil
}

func policyText(to *string) setter {
	return func(value string) error {
		if value == "" || len(value) > maxPolicyText || strings.ContainsFunc(value, unicode.IsControl) {
			return fmt.Errorf("must be one line of 1 to %d bytes", maxPolicyText)
		}
		*to = value
		return nil
	}
}

func entries(to *[]string, check func(entry string) error) setter {
	return func(value string) error {
		list := listOf(value)
		if len(list) == 0 || len(list) > maxListed {
			return fmt.Errorf("must have 1 to %d entries, with commas between them", maxListed)
		}
		for _, entry := range list {
			if err := check(entry); err != nil {
				return fmt.Errorf("has %.80q, which %w", entry, err)
			}
		}
		*to = list
		return nil
	}
}

func checkCaller(entry string) error {
	parts := strings.Split(entry, "/")
	switch {
	case len(parts) > 3 || len(validation.IsDNS1123Label(parts[0])) > 0 || len(validation.IsDNS1123Subdomain(parts[len(parts)-1])) > 0:
		return errors.New("must be NAMESPACE, NAMESPACE/ACCOUNT, or NAMESPACE/KIND/NAME for a trigger")
	case len(parts) == 3 && !slices.Contains(TriggerKinds, parts[1]):
		return errors.New("must have one of these kinds: " + strings.Join(TriggerKinds, ", "))
	}
	return nil
}

func rateLimit(to *access.Rate) setter {
	return func(value string) error {
		count, unit, _ := strings.Cut(value, "/")
		if ratePeriods[unit] == 0 || integer(&to.Requests, 1, maxRate)(count) != nil {
			return fmt.Errorf("must be 1 to %d requests a second, minute or hour, written like 100/s, 30/m or 500/h", maxRate)
		}
		to.Per = ratePeriods[unit]
		return nil
	}
}

var policyStems = []string{"jwt", "jwk", "oidc", "issuer", "audience", "rate", "caller"}

// IsPolicy reports whether an annotation is one of a policy, or seems meant to be. To ignore a slip
// there would leave a service open.
func IsPolicy(key string) bool {
	domain, name, _ := strings.Cut(strings.ToLower(key), "/")
	ours := slices.Contains(strings.Split(domain, "."), "rouse")
	if ours && slices.ContainsFunc(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) }), func(word string) bool {
		return slices.ContainsFunc(policyStems, func(stem string) bool { return strings.HasPrefix(word, stem) })
	}) {
		return true
	}
	return slices.ContainsFunc(PolicyAnnotations, func(known string) bool { return within(2, strings.ToLower(key), known) })
}

// within reports whether so many insertions, deletions or changes of a byte turn one text into the other.
func within(edits int, a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= edits
	}
	return edits > 0 && (within(edits-1, a[1:], b) || within(edits-1, a, b[1:]) || within(edits-1, a[1:], b[1:]))
}
