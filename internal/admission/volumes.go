package admission

import (
	"math"
	pathpkg "path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

var (
	reservedMounts = []string{"/", "/dev", "/dev/log"}
	// runtimesOwn are the paths that a runtime relies on while it confines a container.
	runtimesOwn = regexp.MustCompile(`^/(proc|sys|dev/(null|zero|full|u?random|tty|console|ptmx|pts|fd))(/|$)`)
	volumeGates = gates{
		"emptyDir":              settings.EmptyDirVolumes,
		"persistentVolumeClaim": settings.PersistentVolumeClaim,
		"hostPath":              settings.HostPathVolumes,
		"csi":                   settings.CSIVolumes,
		"image":                 settings.ImageVolumes,
		"ephemeral":             settings.EphemeralVolumes,
	}
)

func (c *checker) volumes(path *field.Path, spec *servingv1.RevisionSpec) {
	mounted := sets.New[string]()
	for _, ctr := range allContainers(spec) {
		for _, mount := range ctr.VolumeMounts {
			mounted.Insert(mount.Name)
		}
	}
	declared := map[string]*field.Path{}
	for i, volume := range spec.Volumes {
		path := path.Child("volumes").Index(i)
		c.required(path.Child("name"), volume.Name, validation.IsDNS1123Label)
		c.unique(path.Child("name"), volume.Name, declared)
		if volume.Name != "" && !mounted.Has(volume.Name) {
			c.invalid(path.Child("name"), volume.Name, "no container mounts this volume; add it to volumeMounts or remove it")
		}
		c.volumeSource(path, volume.VolumeSource)
	}
	eachContainer(path, spec, func(path *field.Path, ctr *corev1.Container) {
		c.mounts(path.Child("volumeMounts"), ctr.VolumeMounts, declared)
	})
}

func eachContainer(path *field.Path, spec *servingv1.RevisionSpec, visit func(*field.Path, *corev1.Container)) {
	for i := range spec.Containers {
		visit(path.Child("containers").Index(i), &spec.Containers[i])
	}
	for i := range spec.InitContainers {
		visit(path.Child("initContainers").Index(i), &spec.InitContainers[i])
	}
}

func (c *checker) mounts(path *field.Path, mounts []corev1.VolumeMount, declared map[string]*field.Path) {
	targets := map[string]*field.Path{}
	for i, mount := range mounts {
		path := path.Index(i)
		c.only(path, mount, "name mountPath subPath readOnly", gates{"mountPropagation": settings.MountPropagation})
		c.required(path.Child("name"), mount.Name, func(name string) []string {
			if declared[name] == nil {
				return []string{"no volume has this name"}
			}
			return nil
		})
		c.required(path.Child("mountPath"), mount.MountPath, c.isMountPath)
		if mount.MountPath != "" {
			c.unique(path.Child("mountPath"), pathpkg.Clean(mount.MountPath), targets)
		}
		c.optional(path.Child("subPath"), mount.SubPath, isInsideVolume)
		if mount.MountPropagation != nil {
			among(c, path.Child("mountPropagation"), *mount.MountPropagation, "None", "HostToContainer")
		}
	}
}

func (c *checker) volumeSource(path *field.Path, v corev1.VolumeSource) {
	c.only(path, v, "secret configMap projected downwardAPI", volumeGates)
	c.exactlyOne(path, v, "configMap emptyDir projected secret")
	if s, path := v.Secret, path.Child("secret"); s != nil {
		c.only(path, s, "secretName items defaultMode optional", nil)
		c.objectName(path.Child("secretName"), s.SecretName)
		c.mode(path.Child("defaultMode"), s.DefaultMode)
		c.keyItems(path, s.Items, map[string]*field.Path{})
	}
	if s, path := v.ConfigMap, path.Child("configMap"); s != nil {
		c.only(path, s, "name items defaultMode optional", nil)
		c.objectName(path.Child("name"), s.Name)
		c.mode(path.Child("defaultMode"), s.DefaultMode)
		c.keyItems(path, s.Items, map[string]*field.Path{})
	}
	if s, path := v.DownwardAPI, path.Child("downwardAPI"); s != nil {
		c.only(path, s, "items defaultMode", nil)
		c.mode(path.Child("defaultMode"), s.DefaultMode)
		c.downwardItems(path, s.Items, map[string]*field.Path{})
	}
	if s, path := v.Projected, path.Child("projected"); s != nil {
		c.only(path, s, "sources defaultMode", nil)
		c.mode(path.Child("defaultMode"), s.DefaultMode)
		files := map[string]*field.Path{}
		for i, source := range s.Sources {
			c.projection(path.Child("sources").Index(i), source, files)
		}
	}
	if s, path := v.EmptyDir, path.Child("emptyDir"); s != nil {
		c.only(path, s, "medium sizeLimit", nil)
		among(c, path.Child("medium"), s.Medium, "Memory")
		if s.SizeLimit != nil && s.SizeLimit.Sign() < 0 {
			c.invalid(path.Child("sizeLimit"), s.SizeLimit.DeepCopy().ToUnstructured(), "must not be negative")
		}
	}
	if s, path := v.PersistentVolumeClaim, path.Child("persistentVolumeClaim"); s != nil {
		c.objectName(path.Child("claimName"), s.ClaimName)
		if !s.ReadOnly && !c.settings.Features.Enabled(settings.PersistentVolumeWrite) {
			c.invalid(path.Child("readOnly"), false, "must be true, unless "+string(settings.PersistentVolumeWrite)+" is enabled in config-features")
		}
	}
}

func (c *checker) projection(path *field.Path, p corev1.VolumeProjection, files map[string]*field.Path) {
	const sources = "configMap downwardAPI secret serviceAccountToken"
	c.only(path, p, sources, nil)
	c.exactlyOne(path, p, sources)
	if s, path := p.Secret, path.Child("secret"); s != nil {
		c.objectName(path.Child("name"), s.Name)
		c.keyItems(path, s.Items, files)
	}
	if s, path := p.ConfigMap, path.Child("configMap"); s != nil {
		c.objectName(path.Child("name"), s.Name)
		c.keyItems(path, s.Items, files)
	}
	if s := p.DownwardAPI; s != nil {
		c.downwardItems(path.Child("downwardAPI"), s.Items, files)
	}
	if s, path := p.ServiceAccountToken, path.Child("serviceAccountToken"); s != nil {
		c.only(path, s, "audience expirationSeconds path", nil)
		inRange(c, path.Child("expirationSeconds"), s.ExpirationSeconds, 600, math.MaxUint32)
		c.file(path, s.Path, nil, files)
	}
}

func (c *checker) keyItems(path *field.Path, items []corev1.KeyToPath, files map[string]*field.Path) {
	for i, item := range items {
		path := path.Child("items").Index(i)
		c.only(path, item, "key path mode", nil)
		c.required(path.Child("key"), item.Key, validation.IsConfigMapKey)
		c.file(path, item.Path, item.Mode, files)
	}
}

func (c *checker) downwardItems(path *field.Path, items []corev1.DownwardAPIVolumeFile, files map[string]*field.Path) {
	for i, item := range items {
		path := path.Child("items").Index(i)
		c.only(path, item, "path mode fieldRef resourceFieldRef", nil)
		c.file(path, item.Path, item.Mode, files)
		refs := corev1.DownwardAPIVolumeFile{FieldRef: item.FieldRef, ResourceFieldRef: item.ResourceFieldRef}
		c.exactlyOne(path, refs, "fieldRef resourceFieldRef")
		c.fieldRef(path.Child("fieldRef"), item.FieldRef, "metadata.labels", "metadata.annotations")
		c.resourceRef(path.Child("resourceFieldRef"), item.ResourceFieldRef)
		if ref := item.ResourceFieldRef; ref != nil {
			c.required(path.Child("resourceFieldRef", "containerName"), ref.ContainerName, validation.IsDNS1123Label)
		}
	}
}

// file checks an item that becomes a file of a volume, whose other files so far are in files.
func (c *checker) file(item *field.Path, name string, mode *int32, files map[string]*field.Path) {
	c.required(item.Child("path"), name, func(name string) []string {
		if pathpkg.Clean(name) == "." || strings.HasPrefix(name, "..") {
			return []string{"must name a file, and not start with '..'"}
		}
		return isInsideVolume(name)
	})
	if name != "" {
		c.unique(item.Child("path"), pathpkg.Clean(name), files)
	}
	c.mode(item.Child("mode"), mode)
}

func (c *checker) mode(path *field.Path, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		c.invalid(path, *mode, "must be a file mode from 0 to 0777; without the leading 0 a number is decimal, and 0644 is 420")
	}
}

func (c *checker) isMountPath(value string) []string {
	switch {
	case !pathpkg.IsAbs(value) || climbs(value):
		return []string{"must be an absolute path without '..'"}
	case slices.Contains(reservedMounts, pathpkg.Clean(value)):
		return []string{"the paths " + strings.Join(reservedMounts, ", ") + " are reserved"}
	case c.settings.Cluster == nil && runtimesOwn.MatchString(pathpkg.Clean(value)):
		return []string{"/proc, /sys and the standard devices in /dev are reserved"}
	}
	return nil
}

func isInsideVolume(value string) []string {
	if pathpkg.IsAbs(value) || climbs(value) {
		return []string{"must be a relative path without '..'"}
	}
	return nil
}

func climbs(path string) bool { return slices.Contains(strings.Split(path, "/"), "..") }
