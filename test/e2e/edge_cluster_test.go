//go:build linux && cluster

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/testenv"
)

// traefikManifest runs the machine's Traefik in a Pod, on the ports that the tests' URLs have.
const traefikManifest = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: NAMESPACE},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: NAMESPACE, name: traefik}]}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: traefik}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}, spec: {controller: traefik.io/ingress-controller}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass, metadata: {name: traefik}, spec: {controllerName: traefik.io/gateway-controller}}
---
{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: front}, spec: {gatewayClassName: traefik,
  listeners: [{name: web, protocol: HTTP, port: 8080, allowedRoutes: {namespaces: {from: All}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: traefik, labels: {app: traefik}}, spec: {serviceAccountName: traefik, terminationGracePeriodSeconds: 1,
  volumes: [{name: program, hostPath: {path: PROGRAM}}],
  containers: [{name: traefik, image: "dev.local/runtimes:latest", imagePullPolicy: IfNotPresent, volumeMounts: [{name: program, mountPath: /traefik}],
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1},
    command: [/traefik, --global.checkNewVersion=false, --global.sendAnonymousUsage=false, --providers.providersThrottleDuration=100ms,
      --providers.kubernetesingress, --providers.kubernetesgateway, "--entryPoints.web.address=:8080", "--entryPoints.secure.address=:8443", --entryPoints.secure.http.tls]}]}}
`

func (u *user) installCRDs(of string) {
	u.t.Helper()
	u.run("kubectl", "apply", "--server-side", "-f", root+"/.tools/crds/"+of+"/")
	u.run("kubectl", "wait", "--for", "condition=Established", "crd", "--all")
}

// behindTraefik returns a user whose requests go through a new Traefik.
func (u *user) behindTraefik() *user {
	u.t.Helper()
	program, err := filepath.EvalSymlinks(testenv.Tool(u.t, "traefik"))
	u.must(err)
	u.installCRDs("gateway-api")
	_, err = u.try(strings.NewReplacer("NAMESPACE", u.namespace, "PROGRAM", program).Replace(traefikManifest), "kubectl", "apply", "-f", "-")
	u.must(err)
	u.run("kubectl", "wait", "--for", "condition=Ready", "pod/traefik", "--timeout", "3m")
	var pod corev1.Pod
	u.must(u.read("traefik", &pod))
	u.t.Cleanup(func() { _, _ = command("", "kubectl", "-n", u.namespace, "delete", "pod", "traefik") })
	return u.at(pod.Status.PodIP)
}

func (u *user) untilStatus(name, path string, want int) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s answers %d", name, want), func() bool { return u.status(name, path) == want })
}

func TestBehindTraefik(t *testing.T) {
	direct := soleUser(t).elsewhere()
	u := direct.behindTraefik()
	u.operator().run("rouse", "install", "--ingress-class", "traefik", "--proxy-pods", u.namespace+"/app=traefik")
	u.apply(ksvc("shop", plain) + "---\n" + functionOf("code", "python", returning("'built'")) + "\n---\n" +
		ksvc("rpc", "{spec: {containers: [{image: APP, ports: [{name: h2c, containerPort: 9000}]}]}}"))
	u.run("rouse", "deploy", appImage, "--name", "hidden", "--private")
	ours := func(kind string) string {
		return u.operator().run("kubectl", "get", kind, "-o", "jsonpath={.items[*].metadata.name}")
	}
	hosts := u.host("code") + " " + u.host("rpc") + " " + u.host("shop")
	u.untilAnswer("code", "/", "built")
	u.untilAnswer("rpc", "/proto", "HTTP/2.0")
	u.untilAnswer("shop", "/", "Hello World!\n")
	equal(t, "the Ingresses", ours("ingresses"), hosts)

	forwarded := "/header?name=X-Forwarded-For"
	contains(t, u.get("shop", forwarded), ", "+u.address)
	if got := direct.get("shop", forwarded, "X-Forwarded-For", "192.0.2.1"); asTestsAddress(got) != testsAddress {
		t.Errorf("a client that is not the proxy was believed: %s", got)
	}

	roots := u.tlsSecret("cert", "shop.example.org")
	u.run("rouse", "domain", "add", "shop.example.org", "shop", "--tls-secret", "cert")
	u.until("the proxy has the domain's certificate", func() bool {
		proto, _, _ := u.secureGet(roots, "https://shop.example.org:8443/header?name=X-Forwarded-Proto")
		return proto == "https"
	})
	u.run("rouse", "domain", "delete", "shop.example.org")

	load := u.startLoad(4, u.url("shop", "/work?ms=20"))
	u.roll("gateway")
	load.finish()

	u.operator().run("rouse", "install", "--ingress-class=")
	u.untilStatus("shop", "/", http.StatusNotFound)
	u.operator().run("rouse", "install", "--parent-gateway", u.namespace+"/front")
	u.untilStatus("shop", "/", http.StatusOK)
	u.until("there are only HTTPRoutes", func() bool { return ours("httproutes") == hosts && ours("ingresses") == "" })
	u.run("rouse", "delete", "shop")
	u.until("its HTTPRoute has gone", func() bool { return !strings.Contains(ours("httproutes"), "shop") })
}

// The test plays cert-manager's controller, against its real CRDs.
func TestCertificatesFromCertManager(t *testing.T) {
	const host = "shop.example.org"
	u := soleUser(t)
	operator := u.operator()
	u.installCRDs("cert-manager")
	u.apply(ksvc("shop", plain))
	u.configure("config-certmanager", "issuerRef", "kind: ClusterIssuer\nname: authority\n")
	u.until("the Service's host has a Certificate", func() bool {
		return operator.run("kubectl", "get", "certificate", u.host("shop"), "--ignore-not-found") != ""
	})
	u.apply(mapping(host, toService("shop")), "--wait=false")
	u.until("the domain waits for its certificate", func() bool {
		return u.run("kubectl", "get", "domainmapping", host, "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].reason}`) == "CertificateNotReady" &&
			operator.run("kubectl", "get", "certificate", host, "--ignore-not-found") != ""
	})
	spec := strings.Fields(operator.run("kubectl", "get", "certificate", host, "-o", "jsonpath={.spec.dnsNames[0]} {.spec.issuerRef.kind}/{.spec.issuerRef.name} {.spec.secretName}"))
	equal(t, "the order", spec[0]+" "+spec[1], host+" ClusterIssuer/authority")

	_, err := operator.try(`{apiVersion: acme.cert-manager.io/v1, kind: Challenge, metadata: {name: proof}, spec: {type: HTTP-01, dnsName: `+host+`,
		token: asked, key: asked.proof, url: unused, authorizationURL: unused, issuerRef: {name: authority}, solver: {}}}`, "kubectl", "apply", "-f", "-")
	u.must(err)
	for _, gateway := range u.parts("gateway") {
		u.until("each gateway answers the challenge", func() bool {
			_, body := u.at(gateway.Status.PodIP).ask("http://" + host + ":8080/.well-known/acme-challenge/asked")
			return body == "asked.proof"
		})
	}
	operator.run("kubectl", "delete", "challenge", "proof")
	operator.run("kubectl", "patch", "certificate", host, "--subresource", "status", "--type", "merge", "-p",
		`{"status": {"conditions": [{"type": "Issuing", "status": "False", "reason": "Failed", "message": "rate limited"}]}}`)
	contains(t, u.untilMapping(host, "CertificateProvisionFailed").Status.Condition("Ready").Message, "rate limited")

	for range 2 { // the second is a renewal
		roots := operator.tlsSecret(spec[2], host)
		equal(t, "URL", u.untilMapping(host, "").Status.URL, "https://"+host+":8443")
		for _, gateway := range u.parts("gateway") {
			u.until("each gateway has the certificate", func() bool {
				_, _, err := u.at(gateway.Status.PodIP).secureGet(roots, "https://"+host+":8443")
				return err == nil
			})
		}
	}
	u.run("rouse", "domain", "delete", host)
	u.until("the Certificate has gone", func() bool { return operator.run("kubectl", "get", "certificate", host, "--ignore-not-found") == "" })
}
