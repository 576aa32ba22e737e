package settings

// Feature is a key of config-features that is either on or off.
type Feature string

// The features. Each one but the last unlocks fields of a PodSpec.
const (
	MultiContainer        Feature = "multi-container"
	MultiContainerProbing Feature = "multi-container-probing"
	InitContainers        Feature = "kubernetes.podspec-init-containers"
	FieldRef              Feature = "kubernetes.podspec-fieldref"
	PodSecurityContext    Feature = "kubernetes.podspec-securitycontext"
	AddCapabilities       Feature = "kubernetes.containerspec-addcapabilities"
	// Unconfined is Rouse's own, and for one machine. A cluster has its Pod Security admission.
	Unconfined Feature = "unconfined-containers"

	Affinity                  Feature = "kubernetes.podspec-affinity"
	TopologySpreadConstraints Feature = "kubernetes.podspec-topologyspreadconstraints"
	NodeSelector              Feature = "kubernetes.podspec-nodeselector"
	Tolerations               Feature = "kubernetes.podspec-tolerations"
	PriorityClassName         Feature = "kubernetes.podspec-priorityclassname"
	SchedulerName             Feature = "kubernetes.podspec-schedulername"
	RuntimeClassName          Feature = "kubernetes.podspec-runtimeclassname"

	HostAliases           Feature = "kubernetes.podspec-hostaliases"
	DNSPolicy             Feature = "kubernetes.podspec-dnspolicy"
	DNSConfig             Feature = "kubernetes.podspec-dnsconfig"
	HostIPC               Feature = "kubernetes.podspec-hostipc"
	HostPID               Feature = "kubernetes.podspec-hostpid"
	HostNetwork           Feature = "kubernetes.podspec-hostnetwork"
	ShareProcessNamespace Feature = "kubernetes.podspec-shareprocessnamespace"

	EmptyDirVolumes       Feature = "kubernetes.podspec-volumes-emptydir"
	HostPathVolumes       Feature = "kubernetes.podspec-volumes-hostpath"
	CSIVolumes            Feature = "kubernetes.podspec-volumes-csi"
	ImageVolumes          Feature = "kubernetes.podspec-volumes-image"
	EphemeralVolumes      Feature = "kubernetes.podspec-volumes-ephemeral"
	MountPropagation      Feature = "kubernetes.podspec-volumes-mount-propagation"
	PersistentVolumeClaim Feature = "kubernetes.podspec-persistent-volume-claim"
	PersistentVolumeWrite Feature = "kubernetes.podspec-persistent-volume-write"

	TagHeaderRouting Feature = "tag-header-based-routing"
)

// Hardening is the value of secure-pod-defaults: how much of a securityContext is filled in.
type Hardening int

// The levels of hardening, each including the one before.
const (
	HardeningOff Hardening = iota
	// HardeningAllowRoot forbids escalation, drops capabilities and asks for the runtime's seccomp profile.
	HardeningAllowRoot
	// HardeningNonRoot also forbids running as root.
	HardeningNonRoot
)

// Features is config-features.
type Features struct {
	SecurePodDefaults Hardening

	on map[Feature]bool
}

// Enabled reports whether a feature is on.
func (f *Features) Enabled(feature Feature) bool { return f.on[feature] }

// defaultFeatures switches on the PodSpec features that cannot reach the host.
func defaultFeatures() Features {
	on := map[Feature]bool{}
	for _, f := range []Feature{
		MultiContainer, MultiContainerProbing, InitContainers, FieldRef, PodSecurityContext,
		Affinity, TopologySpreadConstraints, NodeSelector, Tolerations, PriorityClassName, SchedulerName, RuntimeClassName,
		HostAliases, DNSPolicy, DNSConfig, ShareProcessNamespace,
		EmptyDirVolumes, ImageVolumes, EphemeralVolumes, PersistentVolumeClaim, PersistentVolumeWrite,
	} {
		on[f] = true
	}
	for _, f := range []Feature{
		AddCapabilities, Unconfined, HostIPC, HostPID, HostNetwork, HostPathVolumes, CSIVolumes, MountPropagation, TagHeaderRouting,
	} {
		on[f] = false
	}
	return Features{on: on}
}

func (f *Features) keys() map[string]setter {
	keys := map[string]setter{
		"secure-pod-defaults": choice(&f.SecurePodDefaults, map[string]Hardening{
			"disabled": HardeningOff, "AllowRootBounded": HardeningAllowRoot, "enabled": HardeningNonRoot,
		}),
		"autodetect-http2":             nil,
		"kubernetes.podspec-dryrun":    nil,
		"queueproxy.mount-podinfo":     nil,
		"queueproxy.resource-defaults": nil,
	}
	for feature, on := range f.on {
		keys[string(feature)] = func(value string) error {
			err := choice(&on, map[string]bool{"enabled": true, "allowed": true, "disabled": false})(value)
			f.on[feature] = on
			return err
		}
	}
	return keys
}
