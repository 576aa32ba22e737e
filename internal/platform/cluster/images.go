package cluster

import (
	"context"

	"github.com/google/go-containerregistry/pkg/name"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/workload"
)

// images asks registries as the nodes would.
type images struct {
	settings func() *settings.Settings
	kube     kubernetes.Interface
	sources  workload.Sources
}

func (i images) pin(ctx context.Context, ref string, access image.Access) (string, error) {
	cluster := i.settings().Cluster
	access.Roots = cluster.RegistryRoots
	return image.ResolveForNodes(ctx, ref, access, cluster.Unresolved)
}

// pullSecrets adds those of the service account. Without them a look-up fails and is tried again, so an error needs no more.
func (i images) pullSecrets(ctx context.Context, revision *servingv1.Revision) [][]byte {
	ctx, cancel := context.WithTimeout(ctx, i.settings().Deployment.DigestResolutionTimeout)
	defer cancel()
	account, err := i.kube.CoreV1().ServiceAccounts(revision.Namespace).Get(ctx, workload.AccountOf(revision), metav1.GetOptions{})
	if err == nil {
		revision = workload.WithPullSecrets(revision, account)
	}
	return workload.PullSecrets(revision, i.sources)
}

// mirrored puts the mirror in the place of a runtime image's registry.
func (i images) mirrored(ref string) string {
	mirror := i.settings().Cluster.RuntimeMirror
	parsed, err := name.ParseReference(ref)
	if mirror == "" || err != nil {
		return ref
	}
	separator := ":"
	if _, pinned := parsed.(name.Digest); pinned {
		separator = "@"
	}
	return mirror + "/" + parsed.Context().RepositoryStr() + separator + parsed.Identifier()
}
