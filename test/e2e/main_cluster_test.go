//go:build linux && cluster

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/settings"
)

const (
	onCluster     = true
	testsAddress  = "10.200.0.1"
	root          = "../.."
	platformImage = "dev.local/rouse:latest"
	// mirror holds one image, of Debian's Python and Node.js, under the names of those runtimes' own.
	mirror = "dev.local/mirror"
)

// oneMachineOnly names the tests of what a cluster does not have, or leaves to Kubernetes.
var oneMachineOnly = map[string][]string{
	"`rouse up`, its isolation, its network and its data folder": {
		"TestUp[A-Z].*", "TestWithoutRoot.*", "TestStopLeavesNothing.*", "TestStartAfterAKill.*", "TestOutboundTraffic.*", "TestClusterNamesResolveBesideHostPort80",
		"TestFunctionsSleepAndOutliveARestart.*", "TestSleepingServicesCostNextToNothing", "TestHTTPSThroughACME", "TestServiceAccountTokenIsSigned", "TestThrottlingIsNamedOnce",
	},
	"the stand-in for Pods":                    {"TestKubectlShowsPodsAndChangesNone", "TestKubectlLogsFollowOneRun", "TestPodsSayWhyTheyDoNotRun"},
	"exec probes, which the runtime times out": {"TestProbeThatHangsWithAChild.*"},
	"the machine's toolchains":                 {"TestEveryLanguageInstallsOnce.*", "TestAnOperatorsRuntime.*"},
	"the store of images": {
		"TestLoadingAMissingImage.*", "TestImagesArePruned.*", "TestOldRevisionsAndTheirImages.*", "TestPullWithAPassword",
	},
	"the machine's budget": {"TestBudgetHolds.*", "TestRolloutCompletesWithRoomForOneMore"},
}

// entrance gives the gateways the ports that they have on one machine.
const entrance = `{apiVersion: v1, kind: Service, metadata: {name: tests, namespace: knative-serving}, spec: {
  selector: {app.kubernetes.io/name: rouse, app.kubernetes.io/component: gateway}, ports: [{name: http, port: 8080}, {name: https, port: 8443}]}}`

// baseline is the settings that each test finds.
var baseline = map[string]map[string]string{
	"config-domain":  {"localhost": ""},
	"config-cluster": {"http-port": "8080", "https-port": "8443", "runtime-mirror": mirror},
}

func runTests(m *testing.M) (int, error) {
	bin, err := filepath.Abs(root + "/bin")
	if os.Getenv("ROUSE_CLUSTER") == "" || err != nil {
		return 0, errors.New("these tests run inside a cluster of their own: use `make test-cluster`")
	}
	shared = &server{dir: filepath.Join(os.Getenv("ROUSE_CLUSTER"), "tests"), config: os.Getenv("KUBECONFIG")}
	err = errors.Join(os.Setenv(builtVariable, bin), os.MkdirAll(shared.dir, 0o700), flag.Set("test.parallel", "5"),
		flag.Set("test.skip", "^("+strings.Join(slices.Concat(slices.Collect(maps.Values(oneMachineOnly))...), "|")+")$"))
	if err = errors.Join(err, install()); err != nil {
		return 0, err
	}
	status := m.Run()
	log, err := command("", "kubectl", "-n", settings.Namespace, "logs", "--prefix", "--tail=-1", "-l", "app.kubernetes.io/name=rouse")
	if status != 0 {
		fmt.Println("The platform's log:\n" + log)
	}
	return status, err
}

func command(stdin, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func install() error {
	archive, err := os.Create(built("app.tar"))
	if err != nil {
		return err
	}
	if err := errors.Join(pack.Binary(archive, appImage, built("app"), pack.Options{}), archive.Close()); err != nil {
		return err
	}
	var steps [][]string
	for _, file := range []string{built("app.tar"), built("rouse-image.tar"), root + "/.tools/runtimes.tar"} {
		steps = append(steps, []string{root + "/tools/cluster.sh", "load", file})
	}
	for _, node := range []string{"node1", "node2"} {
		for _, runtime := range []string{"python", "node"} {
			mirrored := mirror + strings.TrimPrefix(language.Builtin()[runtime].Image, "docker.io")
			steps = append(steps, []string{root + "/tools/cluster/enter.sh", node, "ctr", "-n", "k8s.io", "images", "tag", "--force", "dev.local/runtimes:latest", mirrored})
		}
	}
	steps = append(steps, []string{built("rouse"), "install", "--image", platformImage}, []string{"kubectl", "apply", "-f", "-"})
	for _, step := range steps {
		if _, err := command(entrance, step[0], step[1:]...); err != nil {
			return err
		}
	}
	if shared.address, err = command("", "kubectl", "-n", settings.Namespace, "get", "service", "tests", "-o", "jsonpath={.spec.clusterIP}"); err != nil {
		return err
	}
	if err := shared.connect(); err != nil {
		return err
	}
	return resetSettings()
}

func resetSettings() (err error) {
	for _, name := range slices.Concat(settings.ConfigMaps, settings.ClusterConfigMaps) {
		var stored corev1.ConfigMap
		if err := shared.client.Get(context.Background(), client.ObjectKey{Namespace: settings.Namespace, Name: name}, &stored); err != nil {
			return err
		}
		stored.Data = baseline[name]
		err = errors.Join(err, shared.client.Update(context.Background(), &stored))
	}
	return err
}

// soleUser is for a test that changes the settings, or disturbs the platform. It runs alone, in the default namespace.
func soleUser(t *testing.T, _ ...string) *user {
	t.Cleanup(func() {
		_, ownErr := command("", "kubectl", "delete", "--all",
			"httptriggers,cronjobtriggers,kafkatriggers,natstriggers,kinesistriggers,pingsources,triggers,brokers,functions,ksvc,domainmappings,clusterdomainclaims,secrets")
		_, lettersErr := command("", "kubectl", "delete", "--raw", "/apis/rouse.dev/v1/namespaces/default/deadletters")
		_, sharedErr := command("", "kubectl", "-n", settings.Namespace, "delete", "secrets", "--field-selector", "type=kubernetes.io/tls")
		if err := errors.Join(ownErr, lettersErr, sharedErr, resetSettings()); err != nil {
			t.Error(err)
		}
	})
	return &user{t, shared, "default"}
}

func (u *user) operator() *user { return &user{u.t, u.server, settings.Namespace} }

// roll replaces the Pods of some of the platform's parts, and returns when the old ones have gone.
func (u *user) roll(parts ...string) {
	u.t.Helper()
	for _, part := range parts {
		u.operator().run("kubectl", "rollout", "restart", "deployment/rouse-"+part)
	}
	u.untilWhole()
}

// untilWhole waits until the platform has its Pods, all ready, and no others.
func (u *user) untilWhole() {
	u.t.Helper()
	u.operator().run("kubectl", "rollout", "status", "deployment,statefulset", "-l", "app.kubernetes.io/name=rouse", "--timeout", "3m")
	u.until("the platform's Pods are ready, and none is stopping", func() bool {
		return !slices.ContainsFunc(u.parts(""), func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil || !isReady(&pod) })
	})
}

// parts returns the Pods of a component of the platform, or of all for "".
func (u *user) parts(component string) []corev1.Pod {
	u.t.Helper()
	labels := client.MatchingLabels{"app.kubernetes.io/name": "rouse"}
	if component != "" {
		labels["app.kubernetes.io/component"] = component
	}
	var list corev1.PodList
	u.must(u.client.List(u.t.Context(), &list, client.InNamespace(settings.Namespace), labels))
	return list.Items
}

// restart replaces every gateway and controller.
func (u *user) restart() {
	u.t.Helper()
	u.roll("controller", "gateway")
}

// crash kills the leader with SIGKILL, calls meanwhile, and waits for the platform to be whole again.
func (u *user) crash(meanwhile func()) {
	u.t.Helper()
	leader := u.leader()
	u.kill(leader)
	u.operator().run("kubectl", "delete", "pod", leader, "--force") // or it would come back with its lease
	meanwhile()
	u.untilWhole()
}
