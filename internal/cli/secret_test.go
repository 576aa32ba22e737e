package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"rouse.dev/rouse/internal/testenv/selfsigned"
)

func (u user) secretIs(name, want string) {
	u.Helper()
	var s corev1.Secret
	u.must(u.get(name, &s))
	if got := fmt.Sprintf("%s %s", s.Type, s.Data); got != want {
		u.Errorf("secret %s is %q, want %q", name, got, want)
	}
}

func TestSecretSetChangesOnlyTheKeysNamed(t *testing.T) {
	u := newUser(t)
	dir := u.folder("ca.pem", "\xff\n", "env", "\uFEFFexport E='e'\r\nA=from the file\r\n")
	u.typing("hunter2\r\n").runs("secret set db A=b=c GONE=x EMPTY= PASSWORD").prints(`^secret/db created\n$`).omits("hunter2")
	u.secretIs("db", "Opaque map[A:b=c EMPTY: GONE:x PASSWORD:hunter2]")
	u.runs("secret set db GONE- A=- --from-file " + dir + "/ca.pem --from-file B=" + dir + "/ca.pem --from-env-file " + dir + "/env").
		prints(`configured`).says("`rouse restart")
	const want = "Opaque map[A:- B:\xff\n E:e EMPTY: PASSWORD:hunter2 ca.pem:\xff\n]"
	u.secretIs("db", want)
	u.runs("secret set db E=e GONE-").prints(`unchanged`).says(`no key GONE`)

	for args, message := range map[string]string{
		"db":                                    `nothing to set`,
		"KEY=hunter2":                           `name first`,
		"db KEY hunter2":                        `two arguments have no =`,
		"db A=1 hunter2!":                       `argument 2`,
		"db KEY":                                `standard input is empty`,
		"absent KEY-":                           `no secret "absent"`,
		"db --from-file " + dir:                 `is a directory`,
		"db --from-env-file " + dir + "/ca.pem": `ca.pem: it is not UTF-8`,
	} {
		u.fails("secret set " + args).says(message).omits("hunter2")
	}
	u.typing(strings.Repeat("x", 2<<20)).fails("secret set db BIG").says(`limit of 1 MiB`)
	u.secretIs("db", want)
}

func TestSecretListShowsNoValue(t *testing.T) {
	u := newUser(t)
	u.runs("secret list").prints(`^$`).says(`no secrets`)
	u.typing(coreYAML("Secret", "name: db", "stringData: {b: hunter2, a: hunter2}")).runs("apply -f -")
	for flags, want := range map[string]string{"": `db +Opaque +\S+ +a,b\n`, "-o json": `"name": "db"`, "-o yaml": `- a\n +- b\n`} {
		u.runs("secret list " + flags).prints(want).omits("hunter2").omits("aHVudGVyMg")
	}
	u.runs("secret delete db").prints(`^secret/db deleted\n$`)
	u.fails("secret delete db").says(`no secret/db`)
}

func TestSecretRegistryKeepsOtherLogins(t *testing.T) {
	u := newUser(t).typing("p\n")
	u.runs("secret registry pull --server a.example --user old")
	u.runs("secret registry pull --server b.example:5000 --user u")
	u.runs("secret registry pull --server a.example --user u")
	const login = `{"auth":"dTpw","password":"p","username":"u"}`
	u.secretIs("pull", `kubernetes.io/dockerconfigjson map[.dockerconfigjson:{"auths":{"a.example":`+login+`,"b.example:5000":`+login+`}}]`)
	u.fails("secret registry pull --user u").says(`--server`)
	u.fails("secret registry pull --server a.example --user u:hunter2").says(`--user`).omits("hunter2")
	u.fails("secret registry pull hunter2 --server a.example --user u").says(`too many`).omits("hunter2")
	u.runs("secret set plain A=b")
	u.fails("secret registry plain --server a.example --user u").says(`type Opaque`)
}

func TestSecretTLSChecksThePair(t *testing.T) {
	u := newUser(t)
	chain, key, err := cert.GenerateSelfSignedCertKey("shop.example.com", nil, nil)
	u.must(err)
	_, otherKey, err := cert.GenerateSelfSignedCertKey("shop.example.com", nil, nil)
	u.must(err)
	dir := u.folder("cert", "\uFEFF"+string(chain), "key", string(key), "other", string(otherKey), "der", "\x30\x82\x00")
	command := "secret tls shop --cert " + dir + "/cert"
	u.fails(command).says(`--key is missing`)
	u.fails(command + " --key " + dir + "/other").says(`belongs to another certificate`)
	u.fails("secret tls shop --cert " + dir + "/key --key " + dir + "/cert").says(`swap them`)
	u.fails(command + " --key " + dir + "/der").says(`not PEM`)
	u.runs(command + " --key " + dir + "/key").prints(`created`).says(`for shop.example.com, until`)
	u.secretIs("shop", fmt.Sprintf("kubernetes.io/tls map[tls.crt:%s tls.key:%s]", chain, key))

	pair := " --from-file tls.crt=" + u.folder("cert", string(chain)) + "/cert --from-file tls.key=" + dir + "/key"
	for name, kind := range map[string]string{"shop": "kubernetes.io/tls", "plain": "Opaque"} {
		u.runs("secret set " + name + pair)
		for _, damage := range []string{"tls.key=hunter2", "tls.crt=", "tls.crt=a tls.key=b", "--from-file tls.key=" + dir + "/other"} {
			u.fails("secret set " + name + " A=b " + damage).says(`left as it was.*give both files`).omits("hunter2")
		}
		u.fails("secret set " + name + " tls.crt-").says(`needs both`)
		u.runs("secret set " + name + " ca.crt=c")
		u.secretIs(name, fmt.Sprintf("%s map[ca.crt:c tls.crt:%s tls.key:%s]", kind, chain, key))
	}
	u.fails("secret set shop tls.crt- tls.key-").says("`rouse secret delete shop")
	u.fails("secret set plain tls.key-").omits("delete")
	u.runs("secret set plain tls.crt- tls.key-")
	u.secretIs("plain", "Opaque map[ca.crt:c]")
}

func TestDeployTakesVariablesFromSecrets(t *testing.T) {
	u := newUser(t)
	u.runs("deploy shop --env-from-secret a --env-from-secret b")
	u.runs("deploy shop --env-from-secret a- --env-from-secret b --env-from-secret c")
	from := u.service("shop").Spec.Template.Spec.Containers[0].EnvFrom
	if len(from) != 2 || from[0].SecretRef.Name != "b" || from[1].SecretRef.Name != "c" {
		t.Errorf("envFrom is %v", from)
	}
	u.fails("deploy shop --env-from-secret KEY=hunter2").says(`a Secret's name`).omits("hunter2")
}

func TestSecretKeepsTheCertificateThatADomainNeeds(t *testing.T) {
	u := newUser(t)
	files := func(host string, from, until time.Duration) string {
		cert, key := selfsigned.PEM(t, host, from, until)
		return u.folder("tls.crt", string(cert), "tls.key", string(key))
	}
	good, other := files("a.example", -time.Hour, time.Hour), files("b.example", -time.Hour, time.Hour)
	expired, early := files("a.example", -time.Hour, -time.Minute), files("a.example", time.Hour, 2*time.Hour)
	u.runs("deploy shop")
	for name, form := range map[string]string{
		"typed": "secret tls typed --cert DIR/tls.crt --key DIR/tls.key",
		"plain": "secret set plain --from-file DIR/tls.crt --from-file DIR/tls.key",
	} {
		store := func(dir string) string { return strings.ReplaceAll(form, "DIR", dir) }
		u.runs(store(expired)).says(`Warning: the certificate expired`)
		u.runs(store(other)).says(`for b.example, until`)
		u.runs(store(good)).says(`old certificate covered b.example`)
		u.runs("domain add a.example shop --tls-secret " + name)
		u.fails(store(other)).says(`left as it was, since domain a.example uses it`)
		u.fails(store(expired)).says(`left as it was, since the certificate expired`)
		u.fails(store(early)).says(`left as it was, since the certificate is not valid until`)
		u.fails("secret set " + name + " tls.crt- tls.key-").says(`left as it was`)
		u.runs(store(good)).prints(`unchanged`)
		u.runs(store(files("*.example", -time.Hour, time.Hour))).prints(`configured`).omits("Warning")
	}
	u.runs("secret set odd --from-file " + good + "/tls.crt --from-file " + other + "/tls.key").says(`Warning: no domain can use secret odd`)
}
