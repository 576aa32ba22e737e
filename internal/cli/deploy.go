package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// deployFlags are the parts of a Service or a Function that deploy can set.
type deployFlags struct {
	given func(flag string) bool

	port, cpu, memory, pullSecret   string
	env, envFromSecrets             []string
	concurrency, minScale, maxScale uint32
	private                         bool
	envFiles, secrets               []string

	runtime, handler, dependencies, callTimeout string
	watch                                       bool
}

// The flags that go with only one kind of deploy.
var (
	imageFlags  = []string{"concurrency", "pull-secret"}
	sourceFlags = []string{"runtime", "handler", "dependencies", "call-timeout", "watch"}
)

func newDeploy() *cobra.Command {
	var name string
	var waiting waitFlags
	cmd := &cobra.Command{
		Use:   "deploy (PATH | IMAGE)",
		Short: "Run source code or an image, and print its URL",
		Long: `Create a function from a file, a folder or an archive, or a service from an image,
or give an existing one a new revision.
Whatever the flags do not mention stays as it is. The URL is the last line of output.`,
		Example: `  rouse deploy hello.py
  rouse deploy . --env-file .env --watch
  rouse deploy ghcr.io/acme/shop:1.4 --env MODE=live --memory 256Mi
  rouse deploy ghcr.io/acme/shop:1.5 --env MODE- --max-scale 10`,
		Args: needArgs(1, 1),
	}
	flags := cmd.Flags()
	f := deployFlags{given: flags.Changed}
	flags.StringVar(&name, "name", "", "the service's `name`; the default is the last part of the path or of the image's name")
	flags.StringVarP(&f.port, "port", "p", "", "the `port` that the program listens on, 8080 at first; write h2c:PORT for gRPC")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "set `NAME=VALUE` in the environment, or remove it with NAME-; repeatable")
	flags.StringArrayVar(&f.envFromSecrets, "env-from-secret", nil, "make a variable of each key of the Secret `NAME`, or stop with NAME-; repeatable")
	flags.StringVar(&f.cpu, "cpu", "", "an instance's CPU `limit`, such as 500m or 2; empty removes it")
	flags.StringVar(&f.memory, "memory", "", "an instance's memory `limit`, such as 256Mi; empty removes it")
	flags.Uint32Var(&f.concurrency, "concurrency", 0, "the most `requests` that an instance gets at a time; 0 means no limit")
	flags.Uint32Var(&f.minScale, "min-scale", 0, "the fewest `instances`; 0 lets the service sleep")
	flags.Uint32Var(&f.maxScale, "max-scale", 0, "the most `instances`; 0 means no limit")
	flags.StringVar(&f.pullSecret, "pull-secret", "", "the `name` of the Secret with the registry's password; empty removes it")
	flags.BoolVar(&f.private, "private", false, "answer only other services and mapped domains; --private=false undoes it")
	flags.StringArrayVar(&f.envFiles, "env-file", nil, "set a variable for each KEY=VALUE line of a `file`; repeatable")
	flags.StringSliceVar(&f.secrets, "secrets", nil, "put the keys of the Secret `NAME` into files in /NAME, or stop with NAME-; repeatable")
	flags.StringVarP(&f.runtime, "runtime", "r", "", "the source's `runtime`, such as python; by default it is worked out")
	flags.StringVar(&f.handler, "handler", "", "the `[MODULE.]FUNCTION` to call; empty for a program that listens on $PORT; by default it is worked out")
	flags.StringVarP(&f.dependencies, "dependencies", "d", "", "a dependency `file` to install from, such as requirements.txt; a folder's own needs no flag")
	flags.StringVar(&f.callTimeout, "call-timeout", "", "the `time` that a call to the function may take, 180s at first")
	flags.BoolVarP(&f.watch, "watch", "w", false, "deploy the source again on each save, until Ctrl-C")
	waiting.register(cmd, "the service is ready")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "timeout" {
			err = fmt.Errorf("--timeout is %q; it bounds the wait, as in 90s, and --call-timeout bounds a function's calls", invalid.GetValue())
		}
		return cmd.Parent().FlagErrorFunc()(cmd, err)
	})
	return withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		target, fromSource := args[0], isPath(args[0])
		foreign, kind, usual := sourceFlags, "an image", nameForImage(target)
		if fromSource {
			foreign, kind, usual = imageFlags, "source", nameForPath(target)
		}
		for _, flag := range foreign {
			if f.given(flag) {
				return fmt.Errorf("--%s does not go with %s, which is %s; leave it out", flag, target, kind)
			}
		}
		if name = cmp.Or(name, usual); len(validation.IsDNS1035Label(name)) > 0 {
			return fmt.Errorf("%q cannot name a service; give --name up to 63 lower-case letters, digits and dashes, beginning with a letter", name)
		}
		switch {
		case f.watch:
			return c.watchSource(ctx, name, target, f, waiting)
		case fromSource:
			return c.deploySource(ctx, name, target, f, waiting)
		}
		c.announce(fmt.Sprintf("Deploying %s as service %s", target, name), c.namespace)
		svc, err := c.deploy(ctx, name, target, f)
		if err != nil {
			return err
		}
		if !waiting.enabled {
			c.noteIfPinned(svc, "")
		} else if svc, err = c.awaitReady(ctx, waiting, c.namespace, name); err != nil {
			return err
		}
		return c.printURL(name, svc.Status.URL)
	})
}

func (c *client) printURL(name, url string) error {
	if url == "" {
		c.say("%s: there is no URL yet; %s will show it", name, c.suggest(c.namespace, "describe", name))
		return nil
	}
	_, err := fmt.Fprintln(c.stdout, url)
	return err
}

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

func nameForImage(image string) string {
	repository, _, _ := strings.Cut(image, "@")
	name, _, _ := strings.Cut(path.Base(repository), ":")
	return notInName.ReplaceAllString(strings.ToLower(name), "-")
}

func (c *client) deploy(ctx context.Context, name, image string, f deployFlags) (svc *servingv1.Service, err error) {
	services := c.services(c.namespace)
	err = retryRaces(func() error {
		svc, err = services.Get(ctx, name, metav1.GetOptions{})
		isNew := apierrors.IsNotFound(err)
		switch {
		case isNew:
			if fn, _ := c.findFunction(ctx, name); fn != nil {
				return c.takenByFunction(name)
			}
			svc = &servingv1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}
			svc.Spec.Template.Spec.Containers = make([]corev1.Container, 1)
		case err != nil:
			return err
		case belongsToFunction(svc):
			return c.takenByFunction(name)
		case svc.DeletionTimestamp != nil:
			return fmt.Errorf("service %s is being deleted; deploy it again once it is gone", name)
		}
		if err := f.edit(c, &svc.Spec.Template, image); err != nil {
			return err
		}
		f.editVisibility(&svc.ObjectMeta)
		if isNew {
			svc, err = services.Create(ctx, svc, metav1.CreateOptions{FieldManager: fieldManager})
			return explainCreate(err, c.namespace)
		}
		svc, err = services.Update(ctx, svc, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
	return svc, err
}

func (c *client) takenByFunction(name string) error {
	return fmt.Errorf("%s is a function, and an image cannot take its place; choose another --name, or first run %s", name, c.suggest(c.namespace, "delete", name))
}
