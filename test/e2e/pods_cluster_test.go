//go:build linux && cluster

package e2e

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/testenv/registry"
	"rouse.dev/rouse/internal/testenv/seaweed"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

func TestInstancesAndBuildsPassTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	u := pythonUser(t)
	u.run("kubectl", "label", "namespace", u.namespace, "pod-security.kubernetes.io/enforce=restricted")
	u.apply(ksvc("plain", plain) + "---\n" + functionOf("code", "python", returning("'built'")))
	equal(t, "the service", u.get("plain", "/"), "Hello World!\n")
	equal(t, "the function", u.get("code", "/"), "built")
	equal(t, "the Pod's owner", u.onlyPod("plain").OwnerReferences[0].UID, u.revision("plain-00001").UID)
	equal(t, "the core Services", u.run("kubectl", "get", "services", "-o", "name"), "service/code\nservice/plain\n")
	contains(t, u.fails(ksvc("root", "{spec: {containers: [{image: APP, securityContext: {runAsUser: 0}}]}}"), "rouse", "apply", "-f", "-"), "violates PodSecurity", "runAsUser=0")
}

func (u *user) limitPods(quota, pods string) {
	u.t.Helper()
	u.run("kubectl", "create", "quota", quota, "--hard", "pods="+pods)
	u.until("the quota is in force", func() bool {
		return u.run("kubectl", "get", "quota", quota, "-o", "jsonpath={.status.hard.pods}") == pods
	})
}

func TestTheClustersReasonsReachTheStatus(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	contains(t, u.fails("", "rouse", "deploy", appImage, "--name", "huge", "--memory", "10Ti"), "Insufficient memory")
	equal(t, "reason", u.revision("huge-00001").Status.Condition("Ready").Reason, "Unschedulable")
	u.run("rouse", "delete", "huge")

	u.limitPods("none", "0")
	contains(t, u.fails("", "rouse", "deploy", appImage, "--name", "bounded"), "exceeded quota: none")
	u.run("kubectl", "delete", "quota", "none")
	u.untilReady("bounded")
}

func TestARevisionWhoseClaimHasComeIsNoLongerFailed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	contains(t, u.fails(ksvc("late", "{spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: late}}], "+
		"containers: [{image: APP, args: [deaf], volumeMounts: [{name: v, mountPath: /v}]}]}}"), "rouse", "apply", "-f", "-"), "no node yet")
	u.apply(claim("late"))
	u.untilDeploying("late")
}

func TestAProgramThatFailsItsFirstStartLosesNoRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("shaky", "{"+drowsy+", spec: {volumes: [{name: v, emptyDir: {}}], "+
		"containers: [{image: APP, args: [stumble, /v/tried], volumeMounts: [{name: v, mountPath: /v}]}]}}"))
	u.untilReplicas("shaky-00001", 0)
	equal(t, "the answer after a wake", u.get("shaky", "/"), "Hello World!\n")
	u.until("its log has the failure", func() bool { return strings.Contains(u.run("rouse", "logs", "shaky"), "stumbled") })
}

func TestASecondContainerThatFailsItsFirstStartLosesNoRequest(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	volume, mount := u.deployKeeper()
	u.apply(ksvc("pair", "{"+drowsy+", spec: {"+volume+", containers: [{image: APP, ports: [{containerPort: 8080}]}, "+
		"{image: APP, name: side, args: [stumble, /v/tried], env: [{name: LISTEN, value: ':3000'}], "+mount+"}]}}"))
	u.untilReplicas("pair-00001", 0)
	u.get("keeper", "/remove?path=/v/tried")
	equal(t, "the answer after a wake", u.get("pair", "/"), "Hello World!\n")
	u.until("its log has the failure", func() bool { return strings.Contains(u.run("rouse", "logs", "pair"), "stumbled") })
}

func TestARolloutCompletesWithAQuotaForOneMore(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.limitPods("four", "4")
	u.apply(scaled("tight", oneAtOnce, "min-scale=3", "max-scale=3"))
	load := u.startLoad(6, u.url("tight", "/work?ms=50"))
	u.apply(scaled("tight", oneAtOnce, "min-scale=3", "max-scale=3", "example.com/version=2"))
	u.untilReplicas("tight-00002", 3)
	load.finish()
}

func TestADeletedPodIsDrainedAndReplaced(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("steady", "{"+wakeful+", spec: {containers: [{image: APP}]}}"))
	quick, slow := u.startLoad(2, u.url("steady", "/work?ms=5")), u.startLoad(2, u.url("steady", "/work?ms=7000"))
	for range 3 {
		pod := u.get("steady", "/env?name=HOSTNAME")
		u.run("kubectl", "delete", "pod", pod)
		if u.get("steady", "/env?name=HOSTNAME") == pod {
			t.Fatal("the Pod is the same")
		}
	}
	quick.finish()
	slow.finish()
}

func TestACoreServiceThatLosesItsRouteLosesItsEndpoints(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(`{apiVersion: serving.knative.dev/v1, kind: Route, metadata: {name: front}, spec: {traffic: [{configurationName: back, percent: 100}]}}`, "--wait=false")
	u.until("it has a slice", func() bool { return u.run("kubectl", "get", "endpointslices", "-o", "name") != "" })
	u.run("kubectl", "delete", "route", "front", "--cascade=orphan")
	u.until("it has none", func() bool { return u.run("kubectl", "get", "endpointslices", "-o", "name") == "" })
}

func TestOnlyThePlatformsOwnPartsAreBelieved(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("guarded", "{"+wakeful+", spec: {containers: [{image: APP}]}}"))
	pod := u.onlyPod("guarded")
	equal(t, "the key that the program sees", u.get("guarded", "/header?name=Rouse-Key", "Rouse-Key", "guess"), "")
	u.at(pod.Status.PodIP).expectAnswer("http://sidecar:8012/", http.StatusForbidden, "", "Rouse-Key", "guess")

	for _, controller := range u.parts("controller") {
		transport := u.at(controller.Status.PodIP).transport()
		transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
		_, err := post(transport, "https://controller:9443/apis/rouse.dev/v1/namespaces/"+u.namespace+"/functions/guarded/proxy/")
		contains(t, fmt.Sprint(err), "401")
		if _, err = post(transport, "https://controller:9444/link"); err == nil || strings.HasPrefix(err.Error(), "4") {
			t.Errorf("the link took a stranger: %v", err)
		}
	}
	notice := fmt.Sprintf(`{"Namespace": %q, "Pod": %q, "Token": "guess", "Address": %q}`, u.namespace, pod.Name, pod.Status.PodIP)
	answer, err := http.Post("http://"+u.parts("controller")[0].Status.PodIP+":9080/notices", "application/json", strings.NewReader(notice))
	u.must(err)
	equal(t, "the status of a forged notice", answer.StatusCode, http.StatusForbidden)
	u.must(answer.Body.Close())
}

func TestOwnRoutesObeyTheClustersRoles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(ksvc("talker", plain))
	logs := []string{"get", "--raw", "/apis/rouse.dev/v1/namespaces/" + u.namespace + "/services/talker/log", "--as", "viewer"}
	contains(t, u.fails("", "kubectl", logs...), "Forbidden")
	u.run("kubectl", "create", "rolebinding", "viewer", "--clusterrole", "view", "--user", "viewer")
	u.until("the viewer may read", func() bool {
		output, _ := u.try("", "kubectl", logs...)
		return strings.Contains(output, "started talker-00001")
	})
	contains(t, u.fails("", "kubectl", "get", "--raw", "/apis/rouse.dev/v1/namespaces/"+u.namespace+"/functions/talker/proxy/", "--as", "viewer"), "Forbidden")
}

func TestATagIsResolvedWithAnAccountsSecretAndAPrivateAuthority(t *testing.T) {
	u := soleUser(t).elsewhere()
	pki := filepath.Join(os.Getenv("ROUSE_CLUSTER"), "pki")
	r := registry.StartTLS(t, testsAddress+":5443", pki+"/registry.crt", pki+"/registry.key")
	ref := r.Push(t, built("app.tar"), "team/private:v1")
	u.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/dockerconfigjson, metadata: {name: login}, stringData: {.dockerconfigjson: %q}}\n---\n"+
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: login}]}", r.DockerConfig()))
	service := func(name, account string) string {
		return ksvc(name, "{spec: {serviceAccountName: "+account+", containers: [{image: '"+ref+"'}]}}")
	}
	contains(t, u.fails(service("private", "puller"), "rouse", "apply", "-f", "-"), "unknown authority", "registry-ca")

	authority, err := os.ReadFile(pki + "/ca.crt")
	u.must(err)
	u.configure("config-cluster", "registry-ca", string(authority))
	u.untilReady("private")
	equal(t, "answer", u.get("private", "/"), "Hello World!\n")
	contains(t, u.onlyPod("private").Spec.Containers[0].Image, r.Host+"/team/private@sha256:")
	contains(t, u.fails(service("anonymous", "default"), "rouse", "apply", "-f", "-"), "add a pull secret")
}

func TestAFunctionIsBuiltOnceAndOutlivesThePlatformsPods(t *testing.T) {
	u, dir := soleUser(t), t.TempDir()
	u.must(os.CopyFS(dir, os.DirFS(filepath.Join("..", "contract", "testdata", "python", "deps"))))
	contains(t, u.run("rouse", "deploy", dir, "--name", "kept", "--min-scale", "2"), u.url("kept", ""))
	before := u.storedFunction("kept")
	u.roll("controller", "store")
	u.run("rouse", "restart", "kept")
	contains(t, u.get("kept", "/"), "from a dependency")
	contains(t, u.run("rouse", "logs", "kept", "--build"), "Installing the dependencies")
	equal(t, "the version of the Function", u.storedFunction("kept").ResourceVersion, before.ResourceVersion)
}

func TestAFunctionIsBuiltAgainIntoABucket(t *testing.T) {
	u := soleUser(t)
	operator := u.operator()
	u.apply(functionOf("moved", "python", returning("'moved'")))
	operator.run("rouse", append([]string{"secret", "set", "rouse-s3"}, seaweed.Start(t, testsAddress, "code")...)...)
	t.Cleanup(func() {
		if _, err := command("", built("rouse"), "install", "--s3="); err != nil {
			t.Error(err)
		}
		_, _ = command("", "kubectl", "-n", operator.namespace, "delete", "secret", "rouse-s3")
	})
	operator.run("rouse", "install", "--s3", "s3://code/rouse")
	u.untilWhole()
	u.until("new instances find its code", func() bool {
		_, err := u.try("", "rouse", "restart", "moved")
		return err == nil
	})
	equal(t, "the answer", u.get("moved", "/"), "moved")
}

func TestNewKeysFailNoRequest(t *testing.T) {
	u, c := eventUser(t)
	u.deployForCrowd()
	u.holdEvents()
	u.untilPublished("before")
	crowd, before := u.startCrowd(), u.get("open", "/env?name=HOSTNAME")
	u.operator().run("kubectl", "delete", "secret", "rouse-keys")
	u.roll("controller", "store")
	u.until("another instance answers", func() bool { return u.get("open", "/env?name=HOSTNAME") != before })
	u.untilPublished("after")
	u.roll("gateway")
	crowd.finish()
	u.apply(c.forwarder("late", "1"))
	c.awaitEvents(u, "late", "before", "after")
}

func TestTheWebhooksOutliveTheirSecret(t *testing.T) {
	u := soleUser(t)
	bundle := func() string {
		return u.run("kubectl", "get", "mutatingwebhookconfiguration", "rouse", "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}")
	}
	old := bundle()
	// One that is about to expire gets a successor, and is served until that is known.
	cert, key := selfsigned.PEM(t, "rouse-controller.knative-serving.svc", -24*time.Hour, 24*time.Hour)
	u.operator().run("kubectl", "patch", "secret", "rouse-webhook", "-p", fmt.Sprintf(`{"stringData": {"lineup.pem": %q}}`, append(cert, key...)))
	u.until("both are trusted", func() bool {
		text, _ := base64.StdEncoding.DecodeString(bundle())
		return bundle() != old && bytes.HasPrefix(text, cert) && bytes.Count(text, []byte("BEGIN")) == 2
	})
	u.until("every replica serves it", func() bool {
		return !slices.ContainsFunc(u.parts("controller"), func(pod corev1.Pod) bool {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(cert)
			conn, err := tls.Dial("tcp", pod.Status.PodIP+":9443", &tls.Config{RootCAs: roots, ServerName: "rouse-controller.knative-serving.svc"})
			return err != nil || conn.Close() != nil
		})
	})
	rotated := bundle()
	u.operator().run("kubectl", "delete", "secret", "rouse-webhook")
	u.until("the Secret is back", func() bool { return u.operator().read("rouse-webhook", new(corev1.Secret)) == nil })
	equal(t, "the bundle", bundle(), rotated)
	u.apply(ksvc("after", plain))
}
