package admission

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/internal/settings"
)

func defaultMapping(spec *v1beta1.DomainMappingSpec, namespace string) {
	spec.Ref.Namespace = cmp.Or(spec.Ref.Namespace, namespace)
}

func (c *checker) domainName(o object) {
	if o.meta.GenerateName != "" {
		c.forbidden(metadataPath.Child("generateName"), "the name is the domain")
	}
	c.required(metadataPath.Child("name"), o.meta.Name, func(name string) []string {
		switch {
		case !settings.IsHostName(name) || !strings.Contains(name, "."):
			return []string{"must be a full domain name, such as shop.example.com"}
		case strings.HasSuffix("."+name, ".cluster.local"):
			return []string{"must not be under cluster.local, which is for calls between services"}
		}
		return nil
	})
}

func (c *checker) mapping(o object) {
	path, ref := field.NewPath("spec", "ref"), o.mapping.Ref
	c.objectName(path.Child("name"), ref.Name)
	if ref.Namespace != o.meta.Namespace {
		c.invalid(path.Child("namespace"), ref.Namespace, "must be the DomainMapping's own namespace; leave it out")
	}
	switch serving := servingv1.GroupVersion.String(); {
	case ref.APIVersion == "":
		c.missing(path.Child("apiVersion"), "a Knative Service's is "+serving)
	case ref.Kind == "":
		c.missing(path.Child("kind"), "")
	case ref.APIVersion == serving:
		among(c, path.Child("kind"), ref.Kind, kindService, kindRoute)
	default:
		among(c, path.Child("apiVersion"), ref.APIVersion, serving, "v1")
		among(c, path.Child("kind"), ref.Kind, kindService)
	}
	if tls := o.mapping.TLS; tls != nil {
		c.objectName(field.NewPath("spec", "tls", "secretName"), tls.SecretName)
	}
}
