package main

import (
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// Paths below are relative to the RevisionSpec, and leave out list indexes.

// ownFields are documented in this project, so their descriptions stay whole.
var ownFields = strings.Fields("containerConcurrency timeoutSeconds responseStartTimeoutSeconds idleTimeoutSeconds")

// folded fields are allowed, but their subtrees are left to admission, which checks every name and type.
var folded = strings.Fields(`affinity topologySpreadConstraints initContainers
	volumes.csi volumes.ephemeral volumes.hostPath volumes.image`)

// refused fields stay in the schema so that admission can name them; pruning would drop them in silence.
var refused = strings.Fields(`
	activeDeadlineSeconds ephemeralContainers evictionResponders hostUsers hostname hostnameOverride nodeName os
	overhead preemptionPolicy priority readinessGates resourceClaims resources restartPolicy schedulingGates
	schedulingGroup serviceAccount setHostnameAsFQDN subdomain terminationGracePeriodSeconds

	securityContext.appArmorProfile securityContext.fsGroupChangePolicy securityContext.seLinuxChangePolicy
	securityContext.seLinuxOptions securityContext.supplementalGroupsPolicy securityContext.sysctls
	securityContext.windowsOptions

	containers.lifecycle containers.resizePolicy containers.restartPolicy containers.restartPolicyRules
	containers.stdin containers.stdinOnce containers.tty containers.volumeDevices
	containers.env.valueFrom.fileKeyRef containers.ports.hostIP containers.ports.hostPort containers.resources.claims
	containers.securityContext.appArmorProfile containers.securityContext.procMount
	containers.securityContext.seLinuxOptions containers.securityContext.windowsOptions
	containers.volumeMounts.bindMountOptions containers.volumeMounts.recursiveReadOnly containers.volumeMounts.subPathExpr

	volumes.awsElasticBlockStore volumes.azureDisk volumes.azureFile volumes.cephfs volumes.cinder volumes.fc
	volumes.flexVolume volumes.flocker volumes.gcePersistentDisk volumes.gitRepo volumes.glusterfs volumes.iscsi
	volumes.nfs volumes.photonPersistentDisk volumes.portworxVolume volumes.quobyte volumes.rbd volumes.scaleIO
	volumes.storageos volumes.vsphereVolume
	volumes.projected.sources.clusterTrustBundle volumes.projected.sources.podCertificate`)

// reworded fields mean something else in a Revision than in a Pod.
var reworded = map[string]string{
	"containers":                     "The containers of each instance. Where there are several, exactly one declares a port, and it gets the requests.",
	"initContainers":                 "Containers that run to their end, in order, before an instance starts. They have the fields of containers, without ports and probes.",
	"containers.name":                "The container's name, a DNS label. The default is user-container.",
	"containers.ports":               "The one port that gets the requests. The program finds its number in the variable PORT.",
	"containers.ports.containerPort": "The port's number. The default is 8080.",
	"containers.ports.name":          "The protocol that the program speaks: http1 (the default), or h2c for HTTP/2 and gRPC.",
	"containers.ports.protocol":      "Only TCP is allowed.",
	"containers.readinessProbe":      "Decides when an instance may get requests. The default waits for the port to accept a connection.",
}

// adapt changes the schema of one version of a kind.
func adapt(root *schema) {
	walk(root, "", func(s *schema, path string) {
		s.Description = strings.Join(strings.Fields(s.Description), " ")
		if path == "apiVersion" || path == "kind" {
			s.Description = firstSentence(s.Description)
		}
		if path == "spec.template.metadata" {
			s.Properties = templateMetadata()
		}
		if _, ok := s.Properties["containerConcurrency"]; ok {
			walk(s, "", adaptPodField)
		}
	})
}

func adaptPodField(s *schema, path string) {
	// Without list-map keys a list is atomic, so its items need no name for server-side apply.
	*s = schema{
		Description:          strings.Join(strings.Fields(s.Description), " "),
		Type:                 s.Type,
		Format:               s.Format,
		Properties:           s.Properties,
		Items:                s.Items,
		AdditionalProperties: s.AdditionalProperties,
		XIntOrString:         s.XIntOrString,
	}
	switch {
	case path == "" || slices.Contains(ownFields, path):
	case slices.Contains(refused, path):
		s.Description = "Not allowed in a Revision."
	case reworded[path] != "":
		s.Description = reworded[path]
	default:
		s.Description = firstSentence(s.Description)
	}
	if s.Items != nil {
		s.Items.Schema.Description = ""
	}
	if s.Type == "object" && (slices.Contains(refused, path) || slices.Contains(folded, path)) {
		*s = schema{Description: s.Description, Type: "object", XPreserveUnknownFields: new(true)}
	}
}

func templateMetadata() map[string]schema {
	text := func(description string) schema { return schema{Type: "string", Description: description} }
	pairs := func(description string) schema {
		values := &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &schema{Type: "string"}}
		return schema{Type: "object", Description: description, AdditionalProperties: values}
	}
	return map[string]schema{
		"name":         text("The revision's name, which starts with its parent's name and a dash, and must change whenever the template does. By default revisions are numbered."),
		"labels":       pairs("The revision's labels."),
		"annotations":  pairs("The revision's annotations, among them the scaling settings under autoscaling.knative.dev/."),
		"generateName": text("Has no effect."),
		"namespace":    text("Has no effect: a revision is in its parent's namespace."),
		// Go clients write this field as null.
		"creationTimestamp": {Type: "string", Nullable: true, Description: "Has no effect."},
	}
}

// walk visits s and then what is left below it. The items of a list share the list's path.
func walk(s *schema, path string, visit func(s *schema, path string)) {
	visit(s, path)
	for name, property := range s.Properties {
		walk(&property, strings.TrimPrefix(path+"."+name, "."), visit)
		s.Properties[name] = property
	}
	if s.Items != nil {
		described := s.Items.Schema.Description != ""
		walk(s.Items.Schema, path, visit)
		if !described {
			s.Items.Schema.Description = ""
		}
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		walk(s.AdditionalProperties.Schema, path+".*", visit)
	}
}

// sentenceEnd skips the stops in abbreviations such as "e.g.", and cuts links that follow no stop.
var sentenceEnd = regexp.MustCompile(`([^.]{2}\.) |() More info:`)

func firstSentence(text string) string {
	if m := sentenceEnd.FindStringSubmatchIndex(text); m != nil {
		return text[:max(m[3], m[5])]
	}
	return text
}
