package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func newApply() *cobra.Command {
	var input manifestFlags
	var waiting waitFlags
	var dryRun dryRunMode
	cmd := &cobra.Command{
		Use:   "apply (-f FILE... | -k DIR)",
		Short: "Create or update the objects in manifests",
		Long: `Create or update the objects in manifests, wait for the Services, Functions,
DomainMappings, Brokers and triggers among them, and print their URLs.

The server checks every object before any is changed. A field that has left a
file since the last apply, by rouse or by kubectl, is removed from the object.`,
		Example: `  rouse apply -f service.yaml
  rouse apply -k overlays/staging --wait=false
  rouse apply -k overlays/production --dry-run`,
		Args: needArgs(0, 0),
	}
	input.register(cmd)
	waiting.register(cmd, "every Service, Function, DomainMapping, Broker and trigger is ready")
	dryRun.register(cmd)
	var read []manifest
	online := withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		manifests, err := c.manifests(ctx, read)
		if err != nil {
			return err
		}
		if dryRun != "" {
			return c.check(ctx, manifests)
		}
		return c.apply(ctx, waiting, manifests)
	}).RunE
	// Reading comes before connecting, since a client's dry run needs no kubeconfig.
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !input.given() {
			return errors.New("there is nothing to apply; name a file with -f, or a kustomization's folder with -k")
		}
		if read, err = input.read(cmd.Context(), cmd.InOrStdin()); err != nil {
			return err
		}
		if dryRun != "" {
			if err := printManifests(cmd.OutOrStdout(), read); err != nil || dryRun == dryRunClient {
				return err
			}
		}
		return online(cmd, args)
	}
	return cmd
}

func (c *client) apply(ctx context.Context, w waitFlags, manifests []manifest) error {
	c.announce("Applying "+counted(len(manifests), "object"), namespacesOf(manifests)...)
	outcomes, err := rehearse(ctx, manifests)
	if err != nil {
		return err
	}
	for i, m := range manifests {
		if err := retryRaces(func() (err error) {
			outcomes[i], err = applyObject(ctx, m, nil)
			return err
		}); err != nil {
			return refusal(m, err)
		}
		fmt.Fprintln(c.stdout, m, outcomes[i])
	}
	if !w.enabled {
		return nil
	}
	return c.awaitApplied(ctx, w, manifests, outcomes)
}

// rehearse applies every manifest as a dry run, and returns their outcomes or all the refusals. Namespaces must come first.
func rehearse(ctx context.Context, manifests []manifest) ([]string, error) {
	outcomes := make([]string, len(manifests))
	dryRun := []string{metav1.DryRunAll}
	newNamespaces, sources := map[string]bool{}, map[string]string{}
	var errs []error
	for i, m := range manifests {
		// A dry run cannot show what the second copy would do on top of the first.
		id := m.GetNamespace() + "/" + m.String()
		if first, ok := sources[id]; ok {
			errs = append(errs, refusal(m, fmt.Errorf("it is already defined in %s; keep one, or apply them one after the other", first)))
			continue
		}
		errs = append(errs, checkSpelling(m))
		sources[id] = m.source

		outcomes[i] = outcomeCreated
		err := retryRaces(func() (err error) {
			if newNamespaces[m.GetNamespace()] && !m.isAutoscaler() {
				return rehearseElsewhere(ctx, m)
			}
			outcomes[i], err = applyObject(ctx, m, dryRun)
			return err
		})
		if err != nil {
			errs = append(errs, refusal(m, err))
		}
		if m.GroupVersionKind() == namespaceKind && outcomes[i] == outcomeCreated {
			newNamespaces[m.GetName()] = true
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("nothing was changed:\n%w", err)
	}
	return outcomes, nil
}

// rehearseElsewhere checks an object whose namespace does not exist yet, in one that always does.
// The server looks for a clash of names last, so a clash means that the object is valid.
func rehearseElsewhere(ctx context.Context, m manifest) error {
	wanted, err := recorded(m.Unstructured)
	if err != nil {
		return err
	}
	m.Unstructured = wanted
	m.SetNamespace(metav1.NamespaceDefault)
	err = createObject(context.WithValue(ctx, warningSubject{}, m.String()), m, wanted, []string{metav1.DryRunAll})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func applyObject(ctx context.Context, m manifest, dryRun []string) (outcome string, err error) {
	if m.isAutoscaler() {
		// Its warnings are about the whole function.
		return applyAutoscaler(context.WithValue(ctx, warningSubject{}, "function."+functionKind.Group+"/"+m.functionName()), m, dryRun)
	}
	ctx = context.WithValue(ctx, warningSubject{}, m.String())
	wanted, err := recorded(m.Unstructured)
	if err != nil {
		return "", err
	}
	live, err := m.api().Get(ctx, m.GetName(), metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return outcomeCreated, createObject(ctx, m, wanted, dryRun)
	case err != nil:
		return "", err
	case live.GetDeletionTimestamp() != nil:
		return "", errors.New("it is being deleted; apply it again once it is gone")
	}
	patchType, patch, err := mergePatch(wanted, live)
	if err != nil {
		return "", err
	}
	patched, err := m.api().Patch(ctx, m.GetName(), patchType, patch,
		metav1.PatchOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: m.validation()})
	if err == nil && sameContent(live, patched) {
		return outcomeUnchanged, nil
	}
	return outcomeConfigured, err
}

func createObject(ctx context.Context, m manifest, wanted *unstructured.Unstructured, dryRun []string) error {
	_, err := m.api().Create(ctx, wanted,
		metav1.CreateOptions{DryRun: dryRun, FieldManager: fieldManager, FieldValidation: m.validation()})
	return explainCreate(err, m.GetNamespace())
}

// refusal says which object an error is about.
func refusal(m manifest, err error) error {
	// When it refuses a patch, the server first quotes the whole object, secrets included.
	const marker = "strict decoding error: "
	if at := strings.LastIndex(err.Error(), marker); at >= 0 {
		remedy := "check the spelling and the indentation"
		if _, hasTemplate, _ := unstructured.NestedFieldNoCopy(m.Object, "spec", "template"); hasTemplate && m.GetAPIVersion() == "v1" {
			remedy = "a Service with a template needs apiVersion: " + servingv1.GroupVersion.String()
		}
		err = fmt.Errorf("%s; %s", err.Error()[at+len(marker):], remedy)
	}
	return fmt.Errorf("%s: %s: %w", m.source, m, adviseQuotes(err))
}
