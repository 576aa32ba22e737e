package cli_test

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// deployed sums up the parts of a service that deploy's flags set.
func (u user) deployed(name string) string {
	template := u.service(name).Spec.Template
	c := template.Spec.Containers[0]
	port, h2c := template.Spec.Port()
	var env []string
	for _, v := range c.Env {
		env = append(env, v.Name+"="+v.Value)
	}
	return fmt.Sprintf("%s port=%d,%t env=%v cpu=%v memory=%v concurrency=%d scale=%s-%s secrets=%v", c.Image, port, h2c, env,
		c.Resources.Limits.Cpu(), c.Resources.Limits.Memory(), *template.Spec.ContainerConcurrency,
		template.Annotations["autoscaling.knative.dev/min-scale"], template.Annotations["autoscaling.knative.dev/max-scale"], template.Spec.ImagePullSecrets)
}

func TestDeployChangesOnlyWhatItsFlagsMention(t *testing.T) {
	u := newUser(t)
	for _, step := range []struct{ args, want string }{
		{"dev.local:5000/acme/web_shop:1 --port h2c:9000 -e A=1,2 -e B=x=y -e C=- --cpu 500m --memory 64Mi --concurrency 4 --min-scale 1 --max-scale 3 --pull-secret key",
			"dev.local:5000/acme/web_shop:1 port=9000,true env=[A=1,2 B=x=y C=-] cpu=500m memory=64Mi concurrency=4 scale=1-3 secrets=[{key}]"},
		{"two --name web-shop",
			"two port=9000,true env=[A=1,2 B=x=y C=-] cpu=500m memory=64Mi concurrency=4 scale=1-3 secrets=[{key}]"},
		{"two --name web-shop --port 9001 --env B- --env A= --cpu= --concurrency 0 --min-scale 0 --pull-secret=",
			"two port=9001,true env=[A= C=-] cpu=0 memory=64Mi concurrency=0 scale=0-3 secrets=[]"},
	} {
		u.runs("deploy " + step.args).prints(`^http://web-shop\.` + u.namespace + `\.localhost\n$`).says(`namespace ` + u.namespace + ` on https://`)
		if got := u.deployed("web-shop"); got != step.want {
			t.Errorf("deploy %s\n got %s\nwant %s", step.args, got, step.want)
		}
	}
}

func TestDeployingTheSameTagMakesARevision(t *testing.T) {
	u := newUser(t)
	u.runs("deploy shop").says(`shop-00001 is ready`)
	u.runs("deploy shop").says(`shop-00002 is ready`)
}

func TestDeployUpdatesAServiceFromAManifest(t *testing.T) {
	u := newUser(t)
	u.typing(`
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: shop}
spec:
  template:
    metadata: {name: shop-blue, annotations: {autoscaling.knative.dev/minScale: "2"}}
    spec:
      containers:
      - {image: sidecar}
      - {image: one, ports: [{containerPort: 80}], livenessProbe: {httpGet: {port: 80}}}
`).runs("apply -f -")
	u.runs("deploy two --name shop --min-scale 1 --port 81")
	template := u.service("shop").Spec.Template
	containers := template.Spec.Containers
	if containers[0].Image != "sidecar" || containers[1].Image != "two" || containers[1].LivenessProbe.HTTPGet.Port.IntVal != 81 ||
		template.Name != "" || template.Annotations["autoscaling.knative.dev/minScale"] != "" {
		t.Errorf("the template is %+v", template)
	}
}

func TestDeployRefusesBadInput(t *testing.T) {
	u := newUser(t)
	for args, message := range map[string]string{
		"":                                 `rouse deploy \(PATH \| IMAGE\)`,
		"./shop.tar":                       `does not exist`,
		"7zip":                             `--name`,
		"shop --port 70000":                `--port is "70000"`,
		"shop --port udp:53":               `--port is "udp:53"`,
		"shop --env A":                     `NAME=VALUE`,
		"shop --memory 256m":               `256Mi`,
		"shop --cpu lots":                  `--cpu is "lots"`,
		"shop --concurrency -1":            `--concurrency.*rouse deploy --help`,
		"shop --min-scale 3 --max-scale 2": `at least min-scale`,
		"shop -n absent":                   `no namespace "absent"`,
	} {
		u.fails("deploy " + args).says(message).prints(`^$`)
	}
	if err := u.get("shop", &servingv1.Service{}); !apierrors.IsNotFound(err) {
		t.Errorf("the service was created (%v)", err)
	}
	u.fails("deploy broken").says(`exited with status 3`, `rouse logs broken -n `+u.namespace).prints(`^$`)
}

func TestDeploysAtTheSameTimeAllTakeEffect(t *testing.T) {
	u := newUser(t)
	var checks []func()
	for i := range 6 {
		out, wait := u.start(t.Context(), fmt.Sprintf("deploy shop --wait=false --env V%d=set", i))
		checks = append(checks, func() {
			if wait() != 0 {
				t.Error(&out.stderr)
			}
		})
	}
	for _, check := range checks {
		check()
	}
	if got := u.deployed("shop"); strings.Count(got, "=set") != 6 {
		t.Errorf("the service is %s", got)
	}
}
