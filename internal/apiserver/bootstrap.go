package apiserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	crdlisters "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/apiserver/rbac"
)

// bootstrapLimit turns a start that would never end into an error that says what it waited for.
const bootstrapLimit = 2 * time.Minute

// bootstrap creates what must always exist, and waits until clients can find and use it.
func bootstrap(ctx context.Context, config *rest.Config, servers *chain, opts Options) error {
	ctx, cancel := context.WithTimeout(ctx, bootstrapLimit)
	defer cancel()
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	core, err1 := coreclient.NewForConfigAndClient(config, connection)
	extensions, err2 := crdclient.NewForConfigAndClient(config, connection)
	finder, err3 := discovery.NewDiscoveryClientForConfigAndClient(config, connection)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}

	for _, name := range permanentNamespaces {
		_, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating the namespace %s: %w", name, err)
		}
	}
	var group errgroup.Group
	group.Go(func() error { return rbac.Install(ctx, servers.client.RbacV1(), opts.Roles) })
	group.Go(func() error { return checkSealed(ctx, core, opts.keysDir()) })
	for _, crd := range opts.CRDs {
		group.Go(func() error {
			if err := installCRD(ctx, extensions.CustomResourceDefinitions(), servers.crds.Lister(), crd); err != nil {
				return fmt.Errorf("installing %s: %w", crd.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	servers.informers.WaitForCacheSync(ctx.Done())
	return until(ctx, func() error { return published(ctx, finder, opts.CRDs) })
}

// checkSealed makes a wrong key an error at the start. The controllers would wait for the Secrets for ever.
func checkSealed(ctx context.Context, core coreclient.SecretsGetter, keysDir string) error {
	if _, err := core.Secrets("").List(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsInternalError(err) {
		return fmt.Errorf("cannot read the Secrets (%w); restore %s from a backup", err, pki.SealerFile(keysDir))
	}
	return nil
}

// installCRD returns once want is stored and established in known, the server's own view of the CRDs.
func installCRD(ctx context.Context, client crdclient.CustomResourceDefinitionInterface, known crdlisters.CustomResourceDefinitionLister, want *apiextensionsv1.CustomResourceDefinition) error {
	want = want.DeepCopy()
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(want)
	var stored *apiextensionsv1.CustomResourceDefinition
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		stored, err = client.Get(ctx, want.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			stored, err = client.Create(ctx, want, metav1.CreateOptions{})
		case err == nil && !equality.Semantic.DeepEqual(stored.Spec, want.Spec):
			stored.Spec = want.Spec
			stored, err = client.Update(ctx, stored, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return err
	}

	// The Established condition is written here, for two reasons. The server sets it only on seeing the
	// names being accepted, so it overlooks a CRD that an interrupted start left between the two. And
	// for the sake of other replicas, of which there are none, it delays by 2 s any create that comes
	// within 2 s of the condition's time.
	var sent string
	return until(ctx, func() error {
		crd, err := known.Get(want.Name)
		if err != nil {
			return err
		}
		if crd.Generation < stored.Generation || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.NamesAccepted) {
			return fmt.Errorf("its names are not accepted: %v", crd.Status.Conditions)
		}
		if c := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established); c != nil &&
			c.Status == apiextensionsv1.ConditionTrue && time.Since(c.LastTransitionTime.Time) > 2*time.Second {
			return nil
		}
		if sent != crd.ResourceVersion {
			crd = crd.DeepCopy()
			apihelpers.RemoveCRDCondition(crd, apiextensionsv1.Established)
			crd.Status.Conditions = append(crd.Status.Conditions, apiextensionsv1.CustomResourceDefinitionCondition{
				Type:               apiextensionsv1.Established,
				Status:             apiextensionsv1.ConditionTrue,
				Reason:             "InitialNamesAccepted",
				LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Minute)),
			})
			if _, err := client.UpdateStatus(ctx, crd, metav1.UpdateOptions{}); err != nil {
				return err
			}
			sent = crd.ResourceVersion
		}
		return errors.New("it is not established")
	})
}

// published returns nil if both forms of discovery, and OpenAPI, list every CRD.
func published(ctx context.Context, finder *discovery.DiscoveryClient, crds []*apiextensionsv1.CustomResourceDefinition) error {
	for _, d := range []discovery.DiscoveryInterface{finder, finder.WithLegacy()} {
		_, lists, err := d.ServerGroupsAndResources()
		if err != nil {
			return err
		}
		var found []string
		for _, list := range lists {
			for _, resource := range list.APIResources {
				found = append(found, list.GroupVersion+"/"+resource.Name)
			}
		}
		wanted := []string{
			apiextensionsv1.SchemeGroupVersion.String() + "/customresourcedefinitions", "rbac.authorization.k8s.io/v1/roles",
			"authentication.k8s.io/v1/tokenreviews", "authorization.k8s.io/v1/subjectaccessreviews",
		}
		for _, crd := range crds {
			for _, gv := range servedVersions(crd) {
				wanted = append(wanted, gv.String()+"/"+crd.Spec.Names.Plural)
			}
		}
		for _, resource := range wanted {
			if !slices.Contains(found, resource) {
				return fmt.Errorf("discovery does not list %s", resource)
			}
		}
	}
	// Asking for the index is what brings it up to date.
	if err := finder.RESTClient().Get().AbsPath("/openapi/v3").Do(ctx).Error(); err != nil {
		return err
	}
	for _, crd := range crds {
		for _, gv := range servedVersions(crd) {
			document, err := finder.RESTClient().Get().AbsPath("/openapi/v3/apis", gv.String()).SetHeader("Accept", "application/json").DoRaw(ctx)
			if err != nil || !bytes.Contains(document, fmt.Appendf(nil, `"/apis/%s/%s"`, gv, crd.Spec.Names.Plural)) {
				return errors.Join(fmt.Errorf("OpenAPI does not list %s", crd.Name), err)
			}
		}
	}
	return nil
}

// until repeats check until it returns nil. If ctx ends first, the error includes check's last.
func until(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}
