//go:build linux

package e2e

import "testing"

func TestOverlaysDeployWhatTheyMean(t *testing.T) {
	t.Parallel()
	for overlay, c := range map[string]struct{ service, path, answer string }{
		"preview":    {"preview-kiosk", "/", "Hello Preview!\n"},
		"live":       {"kiosk", "/", "Hello Live!\n"},
		"configured": {"eu-kiosk", "/env?name=CURRENCY", "EUR"},
	} {
		t.Run(overlay, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			dir := "testdata/kustomize/" + overlay
			contains(t, u.run("rouse", "apply", "-k", dir, "--dry-run"), "name: "+c.service)
			equal(t, "services after a dry run", u.run("kubectl", "get", "ksvc", "-o", "name"), "")
			u.run("rouse", "apply", "-k", dir, "--timeout", "3m")
			equal(t, "answer", u.get(c.service, c.path), c.answer)
			equal(t, "the base's other variable", u.get(c.service, "/env?name=OPENS"), "09:00")
			contains(t, u.run("rouse", "apply", "-k", dir), c.service+" unchanged")
		})
	}
}

func TestAnApplyThatSuppliesTheMissingSecretSucceeds(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	service := ksvc("needy", "{spec: {containers: [{image: APP, envFrom: [{secretRef: {name: late}}]}]}}")
	contains(t, u.fails(service, "rouse", "apply", "--timeout", "3m", "-f", "-"), "service needy failed", "late")
	u.apply(service + "---\n{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {TARGET: Secret}}")
	equal(t, "answer", u.get("needy", "/"), "Hello Secret!\n")
}

func TestAChangedSecretReachesARestartedService(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run("rouse", "secret", "set", "names", "TARGET=One")
	u.run("rouse", "deploy", appImage, "--env-from-secret", "names", "--min-scale", "1", "--timeout", "3m")
	u.run("rouse", "secret", "set", "names", "TARGET=Two")
	equal(t, "answer before the restart", u.get("app", "/"), "Hello One!\n")
	equal(t, "output", u.run("rouse", "restart", "app", "--timeout", "3m"), "app-00001 restarted\n")
	equal(t, "answer after the restart", u.get("app", "/"), "Hello Two!\n")
}
