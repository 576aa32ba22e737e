package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
)

// Domain is an entry of config-domain.
type Domain struct {
	Name string
	// Selector holds the labels that a Route needs to get this domain.
	Selector map[string]string
}

// hostValues are what domain-template can refer to.
type hostValues struct {
	Name, Namespace, Domain string
	Labels, Annotations     map[string]string
}

// tagValues are what tag-template can refer to.
type tagValues struct{ Name, Tag string }

// Host returns the public host, in lower case, of the Route called name, or of one of its tags
// if tag is not empty. It takes the namespace, labels and annotations from meta. Whether the
// Route should have a public host at all is for the caller to decide.
func (s *Settings) Host(name, tag string, meta metav1.ObjectMeta) (string, error) {
	name, err := s.TaggedName(name, tag)
	if err != nil {
		return "", err
	}
	host, err := render(s.Network.domainTemplate, hostValues{
		Name: name, Namespace: meta.Namespace, Domain: s.domainFor(meta.Labels),
		Labels: meta.Labels, Annotations: meta.Annotations,
	})
	if err != nil {
		return "", fmt.Errorf("domain-template in config-network: %w", err)
	}
	if faults := hostFaults(host); len(faults) > 0 {
		return "", fmt.Errorf("the host %q is not a valid domain name: %s", host, faults[0])
	}
	return strings.ToLower(host), nil
}

// HostPatterns returns the forms of a namespace's Routes' public hosts, with a star for the name. The
// namespace may be a star too.
func (s *Settings) HostPatterns(namespace string) (patterns []string) {
	for _, domain := range s.Domains {
		if pattern, err := render(s.Network.domainTemplate, hostValues{Name: "*", Namespace: namespace, Domain: domain.Name}); err == nil {
			patterns = append(patterns, strings.ToLower(pattern))
		}
	}
	return patterns
}

// TaggedName returns the name that stands for a Route's tag in hosts, or name if tag is empty.
func (s *Settings) TaggedName(name, tag string) (string, error) {
	if tag == "" {
		return name, nil
	}
	name, err := render(s.Network.tagTemplate, tagValues{Name: name, Tag: tag})
	if err != nil {
		return "", fmt.Errorf("tag-template in config-network: %w", err)
	}
	return strings.ToLower(name), nil
}

func (s *Settings) domainFor(routeLabels map[string]string) string {
	i := slices.IndexFunc(s.Domains, func(d Domain) bool {
		return labels.ValidatedSetSelector(d.Selector).Matches(labels.Set(routeLabels))
	})
	return s.Domains[i].Name
}

// CheckDomain refuses a name that no host could end in.
func CheckDomain(domain string) error {
	if len(hostFaults(domain)) > 0 {
		return fmt.Errorf("%q is not a domain name: give one such as apps.example.com, with no scheme or port", domain)
	}
	return nil
}

// IsHostName reports whether CheckDomain passes a name, and no client would take it for an IPv4 address.
func IsHostName(name string) bool {
	last := name[strings.LastIndex(name, ".")+1:]
	return len(hostFaults(name)) == 0 && strings.Trim(last, "0123456789") != ""
}

func hostFaults(host string) []string {
	for part := range strings.SplitSeq(host, ".") {
		if len(part) > validation.DNS1123LabelMaxLength {
			return []string{"a part between dots has more than 63 characters"}
		}
	}
	return validation.IsDNS1123Subdomain(strings.ToLower(host))
}

// domainKeys returns a setter for every key of config-domain, as each names a domain.
func (s *Settings) domainKeys(data map[string]string) map[string]setter {
	keys := map[string]setter{}
	for name := range data {
		keys[name] = func(value string) error {
			if faults := hostFaults(name); len(faults) > 0 {
				return fmt.Errorf("the key must be a domain name: %s", faults[0])
			}
			var entry struct {
				Selector map[string]string `json:"selector"`
				// Type asks Knative for a wildcard certificate, and plays no part in choosing a domain.
				Type string `json:"type"`
			}
			if yaml.UnmarshalStrict([]byte(value), &entry) != nil {
				return errors.New(`must be empty, or YAML such as "selector: {app: shop}"`)
			}
			s.Domains = append(s.Domains, Domain{Name: strings.ToLower(name), Selector: entry.Selector})
			return nil
		}
	}
	return keys
}

// orderDomains puts the configured domains in order of precedence, ahead of the default one.
func (s *Settings) orderDomains() {
	fallback, configured := s.Domains[0], s.Domains[1:]
	slices.SortFunc(configured, func(a, b Domain) int {
		return cmp.Or(cmp.Compare(len(b.Selector), len(a.Selector)), cmp.Compare(a.Name, b.Name))
	})
	s.Domains = append(slices.Clone(configured), fallback)
}

func domainTemplate(to **template.Template) setter {
	sample := hostValues{Name: "hello", Namespace: "default", Domain: "example.com"}
	return checkedTemplate(to, sample, func(host string) []string {
		// The sample has no labels or annotations, so the parts that come from them are empty.
		parts := strings.FieldsFunc(host, func(r rune) bool { return r == '.' || r == '-' })
		return hostFaults(strings.Join(parts, "."))
	})
}

func tagTemplate(to **template.Template) setter {
	return checkedTemplate(to, tagValues{Name: "hello", Tag: "candidate"}, hostFaults)
}

// checkedTemplate accepts a template whose output for sample has no faults.
func checkedTemplate(to **template.Template, sample any, faults func(string) []string) setter {
	return func(value string) error {
		t, err := newTemplate(value)
		if err != nil {
			return fmt.Errorf("must be a Go template: %w", err)
		}
		name, err := render(t, sample)
		if err != nil {
			return fmt.Errorf("must use only the fields on offer: %w", err)
		}
		if found := faults(name); len(found) > 0 {
			return fmt.Errorf("must give a valid name, which %q is not: %s", name, found[0])
		}
		*to = t
		return nil
	}
}

func newTemplate(text string) (*template.Template, error) {
	return template.New("value").Option("missingkey=zero").Parse(text)
}

func render(t *template.Template, values any) (string, error) {
	var out strings.Builder
	if err := t.Execute(&out, values); err != nil {
		return "", err
	}
	return out.String(), nil
}
