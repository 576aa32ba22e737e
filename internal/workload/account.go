package workload

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// These names are Kubernetes's, and its clients look for the files there.
const (
	accessVolume = "kube-api-access"
	accessPath   = "/var/run/secrets/kubernetes.io/serviceaccount"
	authorityMap = "kube-root-ca.crt"
)

// An API is the Kubernetes API as an instance reaches it.
type API struct {
	Address netip.AddrPort
	// Authority vouches for its certificate, in PEM.
	Authority string
}

// WithPullSecrets returns a revision that also has the pull secrets of an account, which may be nil.
func WithPullSecrets(revision *servingv1.Revision, account *corev1.ServiceAccount) *servingv1.Revision {
	if account == nil || len(account.ImagePullSecrets) == 0 {
		return revision
	}
	changed := *revision
	changed.Spec.ImagePullSecrets = slices.Concat(revision.Spec.ImagePullSecrets, account.ImagePullSecrets)
	return &changed
}

// Join does for a pod what a cluster does: it tells it where the API is, and mounts a token of its
// account, which may be nil, unless either of the two says not to.
func (p *Pod) Join(api *API, account *corev1.ServiceAccount) {
	p.api = api
	spec := &p.Revision.Spec
	mount := cmp.Or(spec.AutomountServiceAccountToken, cmp.Or(account, &corev1.ServiceAccount{}).AutomountServiceAccountToken, new(true))
	if !*mount || slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == accessVolume }) {
		return
	}
	joined := *p.Revision
	joined.Spec.InitContainers, joined.Spec.Containers = withAccess(spec.InitContainers), withAccess(spec.Containers)
	joined.Spec.Volumes = append(slices.Clip(spec.Volumes), corev1.Volume{Name: accessVolume, VolumeSource: corev1.VolumeSource{Projected: accessFiles}})
	p.Revision, p.Sources = &joined, withAuthority{p.Sources, api.Authority}
}

var accessFiles = &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
	{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3600))}},
	{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: authorityMap}}},
	{DownwardAPI: &corev1.DownwardAPIProjection{Items: []corev1.DownwardAPIVolumeFile{{Path: "namespace", FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.namespace"}}}}},
}}

// withAccess leaves out a container with a mount at that path or above it. Nothing can be made inside a read-only one.
func withAccess(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, c := range containers {
		if !slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return inTheWay(m.MountPath) }) {
			containers[i].VolumeMounts = append(slices.Clip(c.VolumeMounts), corev1.VolumeMount{Name: accessVolume, MountPath: accessPath, ReadOnly: true})
		}
	}
	return containers
}

func inTheWay(mountPath string) bool {
	mountPath = path.Join("/", mountPath) + "/"
	// In most images /var/run is a link to /run.
	return strings.HasPrefix(accessPath+"/", mountPath) || strings.HasPrefix(accessPath+"/", "/var"+mountPath) || strings.HasPrefix(mountPath, accessPath+"/")
}

type withAuthority struct {
	Sources
	authority string
}

func (s withAuthority) ConfigMap(namespace, name string) *corev1.ConfigMap {
	if name == authorityMap {
		return &corev1.ConfigMap{Data: map[string]string{"ca.crt": s.authority}}
	}
	return s.Sources.ConfigMap(namespace, name)
}

// variables may be called on nil.
func (a *API) variables() Env {
	if a == nil {
		return Env{}
	}
	port := strconv.Itoa(int(a.Address.Port()))
	return Env{"KUBERNETES_SERVICE_HOST": a.Address.Addr().String(), "KUBERNETES_SERVICE_PORT": port, "KUBERNETES_SERVICE_PORT_HTTPS": port}
}
