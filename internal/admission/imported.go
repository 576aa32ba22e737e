package admission

import (
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// importedAnnotation marks a template whose name came from an export, and not from its author.
const importedAnnotation = "rouse.dev/imported"

var generatedName = regexp.MustCompile(`^(.+)-\d{5,}$`)

// mendImport makes a valid Service of what `kn service export` writes: a target that follows the latest
// revision and also names it. The import must keep that name, since other targets may have it, and the
// older revisions that follow have the first generated ones. The next change gets a generated name again.
func mendImport(o, stored object) {
	template := &o.template.ObjectMeta
	for i, target := range o.route.Traffic {
		if !*target.LatestRevision {
			continue
		}
		parts := generatedName.FindStringSubmatch(target.RevisionName)
		if !stored.exists() && template.Name+template.GenerateName == "" && parts != nil && parts[1] == o.meta.Name {
			template.Name = target.RevisionName
			metav1.SetMetaDataAnnotation(template, importedAnnotation, "true")
		}
		if target.RevisionName == template.Name { // any other would contradict it
			o.route.Traffic[i].RevisionName = ""
		}
	}
	if stored.exists() && metav1.HasAnnotation(stored.template.ObjectMeta, importedAnnotation) && o.revisionChanged(stored) {
		if delete(template.Annotations, importedAnnotation); template.Name == stored.template.Name {
			template.Name = ""
		}
	}
}
