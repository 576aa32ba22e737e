package apiserver_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/testenv"
)

func holding(pkiDir string, until time.Time, user string, groups ...string) *rest.Config {
	pair := check(check(pki.Open(pkiDir)).Client(until, user, groups...))
	config := rest.AnonymousClientConfig(admin)
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config
}

func bearing(token string) *rest.Config {
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = token
	return config
}

func tokenOf(t *testing.T, namespace, account string, audiences ...string) string {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: audiences}}
	return check(core.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, request, metav1.CreateOptions{})).Status.Token
}

func binding(kind, role string, subject rbacv1.Subject) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{GenerateName: "b-"}, RoleRef: rbacv1.RoleRef{Kind: kind, Name: role}, Subjects: []rbacv1.Subject{subject}}
}

func accountNamed(name string) rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: name}
}

// member makes an account with a ClusterRole, or none, in its namespace. It returns once the role counts.
func member(t *testing.T, namespace, name, role string) *rest.Config {
	check(core.CoreV1().ServiceAccounts(namespace).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: named(name)}, metav1.CreateOptions{}))
	config := bearing(tokenOf(t, namespace, name))
	if role != "" {
		check(core.RbacV1().RoleBindings(namespace).Create(t.Context(), binding("ClusterRole", role, accountNamed(name)), metav1.CreateOptions{}))
		awaitStatus(t, config, "GET /api/v1/namespaces/"+namespace+"/configmaps", http.StatusOK)
	}
	return config
}

// statusOf sends a request with an empty object, so that a write which is let in is then refused as invalid.
func statusOf(config *rest.Config, request string) int {
	method, path, _ := strings.Cut(request, " ")
	r := check(http.NewRequest(method, admin.Host+path, strings.NewReader("{}")))
	r.Header.Set("Content-Type", "application/json")
	response := check(check(rest.HTTPClientFor(config)).Do(r))
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode
}

func awaitStatus(t *testing.T, config *rest.Config, request string, want int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := statusOf(config, request); got != want {
			return fmt.Errorf("%s gave %d, want %d", request, got, want)
		}
		return nil
	})
}

func TestWhoMayDoWhat(t *testing.T) {
	here, there, soon := namespace(t), namespace(t), time.Now().Add(time.Hour)
	check(core.RbacV1().RoleBindings(here).Create(t.Context(), binding("ClusterRole", "view", rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "staff"}), metav1.CreateOptions{}))
	// Each may do all that those before it may.
	ranks := []string{"default", "view", "edit", "admin", "operator"}
	users := []struct {
		rank   string
		config *rest.Config
	}{
		{"default", member(t, here, "default", "")},
		{"default", member(t, there, "admin", "admin")},
		{"view", member(t, here, "viewer", "view")},
		{"view", holding(filepath.Join(sharedDir, "pki"), soon, "someone", "staff")},
		{"edit", member(t, here, "editor", "edit")},
		{"admin", member(t, here, "admin", "admin")},
		{"operator", admin},
	}
	const own, serving, roles = "/apis/rouse.dev/v1/", "/apis/serving.knative.dev/v1/", "/apis/rbac.authorization.k8s.io/v1/"
	for least, requests := range map[string][]string{
		"default": {"GET /api", "GET /apis", "GET /version", "GET /openapi/v3", "GET /readyz", "GET " + own + "runtimes", "POST /apis/authentication.k8s.io/v1/selfsubjectreviews"},
		"view": {
			"GET /api/v1/namespaces/NS", "GET /api/v1/NS/configmaps", "GET /api/v1/NS/pods", "GET /api/v1/NS/pods/x/log", "GET /api/v1/NS/events",
			"GET " + serving + "NS/services", "GET /apis/kubeless.io/v1beta1/NS/functions", "GET /apis/eventing.knative.dev/v1/NS/brokers",
			"GET " + own + "NS/services/x/log", "GET " + own + "NS/builds/x/log", "GET " + own + "NS/deadletters", "GET " + own + "NS/deadletters/1",
		},
		"edit": {
			"GET /api/v1/NS/secrets", "POST /api/v1/NS/secrets", "DELETE /api/v1/NS/configmaps/x", "POST /api/v1/NS/serviceaccounts/default/token",
			"POST " + serving + "NS/services", "PATCH " + serving + "NS/routes/x", "POST /apis/kubeless.io/v1beta1/NS/cronjobtriggers",
			"PUT " + own + "NS/sources/sha256:0", "HEAD " + own + "NS/sources/sha256:0", "POST " + own + "NS/ownimages", "GET " + own + "NS/functions/x/proxy/y",
			"DELETE " + own + "NS/deadletters", "POST " + own + "NS/deadletters/1/proxy",
		},
		"admin": {"GET " + roles + "NS/roles", "POST " + roles + "NS/rolebindings", "POST /apis/authorization.k8s.io/v1/NS/localsubjectaccessreviews"},
		"operator": {
			"GET /metrics", "GET /api/v1/secrets", "GET /api/v1/namespaces", "POST /api/v1/namespaces", "PUT /api/v1/namespaces/NS", "GET " + serving + "services",
			"PUT " + serving + "NS/revisions/x/status", "GET /api/v1/namespaces/knative-serving/configmaps", "POST /apis/networking.internal.knative.dev/v1alpha1/clusterdomainclaims",
			"GET " + own + "images", "POST " + own + "images", "DELETE " + own + "images", "GET " + own + "topics", "GET " + own + "backup",
			"POST " + roles + "clusterroles", "POST " + roles + "clusterrolebindings", "POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions",
			"POST /apis/authentication.k8s.io/v1/tokenreviews", "POST /apis/authorization.k8s.io/v1/subjectaccessreviews", "GET /apis/test.rouse.dev/v1/NS/widgets",
		},
	} {
		for _, request := range requests {
			request = strings.NewReplacer("namespaces/NS", "namespaces/"+here, "NS", "namespaces/"+here).Replace(request)
			for i, u := range users {
				got, may := statusOf(u.config, request), slices.Index(ranks, u.rank) >= slices.Index(ranks, least)
				if got == http.StatusUnauthorized || may == (got == http.StatusForbidden) {
					t.Errorf("user %d, with the rights of %s: %s gave %d", i, u.rank, request, got)
				}
			}
		}
	}
}

func TestStrangersGetNothing(t *testing.T) {
	ns, soon := namespace(t), time.Now().Add(time.Hour)
	deleted, recreated := member(t, ns, "deleted", "view"), member(t, ns, "recreated", "view")
	for _, name := range []string{"deleted", "recreated"} {
		must(t, core.CoreV1().ServiceAccounts(ns).Delete(t.Context(), name, metav1.DeleteOptions{}))
	}
	valid := member(t, ns, "recreated", "").BearerToken
	for name, config := range map[string]*rest.Config{
		"anonymous":                    rest.AnonymousClientConfig(admin),
		"another authority":            holding(t.TempDir(), soon, "admin", "system:masters"),
		"an expired certificate":       holding(filepath.Join(sharedDir, "pki"), time.Now().Add(-time.Hour), "admin", "system:masters"),
		"no token at all":              bearing("nonsense"),
		"a token with no signature":    bearing(valid[:strings.LastIndex(valid, ".")+1]),
		"a token for another audience": bearing(tokenOf(t, ns, "recreated", "vault")),
		"a deleted account":            deleted,
		"an earlier account of a name": recreated,
	} {
		for _, path := range []string{"/", "/healthz", "/version", "/metrics", "/apis", "/openapi/v3", "/api/v1/secrets", "/apis/rouse.dev/v1/runtimes"} {
			if got := statusOf(config, "GET "+path); got != http.StatusUnauthorized {
				t.Errorf("%s: %s gave %d", name, path, got)
			}
		}
	}
	awaitStatus(t, bearing(valid), "GET /version", http.StatusOK)
}

func TestARawPathMeansWhatWasAuthorised(t *testing.T) {
	ns := namespace(t)
	editor := member(t, ns, "editor", "edit")
	for path, want := range map[string]int{
		"/services/x/log":                http.StatusOK,
		"/functions/x/proxy/a%2Fb/..//c": http.StatusOK,
		"%2Fservices%2Fx%2Flog%2F..%2F..%2F..%2F..%2Fdefault/services/y/log": http.StatusBadRequest,
		"/services/x%2Flog/calls": http.StatusBadRequest,
		"/services/%2E%2E/log":    http.StatusBadRequest,
	} {
		if got := statusOf(editor, "GET /apis/rouse.dev/v1/namespaces/"+ns+path); got != want {
			t.Errorf("%s gave %d, want %d", path, got, want)
		}
	}
}

func TestNobodyGrantsWhatTheyLack(t *testing.T) {
	ns := namespace(t)
	config := member(t, ns, "admin", "admin")
	api := kubernetes.NewForConfigOrDie(config).RbacV1()
	role := func(name string, rule rbacv1.PolicyRule) error {
		_, err := api.Roles(ns).Create(t.Context(), &rbacv1.Role{ObjectMeta: named(name), Rules: []rbacv1.PolicyRule{rule}}, metav1.CreateOptions{})
		return err
	}
	bind := func(kind, name string) error {
		_, err := api.RoleBindings(ns).Create(t.Context(), binding(kind, name, accountNamed("admin")), metav1.CreateOptions{})
		return err
	}
	refused := func(err error, words string) {
		t.Helper()
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal with %q", err, words)
		}
	}
	reading := func(resource string, names int) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{resource}, ResourceNames: slices.Repeat([]string{"x"}, names)}
	}
	must(t, role("reader", reading("secrets", 10_000)))
	must(t, bind("Role", "reader"))
	must(t, bind("ClusterRole", "edit"))
	refused(role("vast", reading("secrets", 10_001)), "split it")
	refused(role("all", reading("*", 0)), "do not hold")
	refused(bind("ClusterRole", "cluster-admin"), "do not hold")
	refused(bind("Role", "later"), "create the role before")
	_, err := api.Roles(ns).Patch(t.Context(), "reader", "application/merge-patch+json", []byte(`{"rules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"]}]}`), metav1.PatchOptions{})
	refused(err, "do not hold")

	impersonating := rest.CopyConfig(config)
	impersonating.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + ns + ":admin", Groups: []string{"system:masters"}}
	awaitStatus(t, impersonating, "GET /version", http.StatusForbidden)

	check(core.RbacV1().Roles(ns).Create(t.Context(), &rbacv1.Role{ObjectMeta: named("trusted"), Rules: []rbacv1.PolicyRule{
		{Verbs: []string{"bind", "escalate"}, APIGroups: []string{rbacv1.GroupName}, Resources: []string{"roles"}, ResourceNames: []string{"all"}},
	}}, metav1.CreateOptions{}))
	check(core.RbacV1().RoleBindings(ns).Create(t.Context(), binding("Role", "trusted", accountNamed("admin")), metav1.CreateOptions{}))
	testenv.Eventually(t, func() error { return role("all", reading("*", 0)) })
	refused(role("other", reading("*", 0)), "do not hold")
	must(t, bind("Role", "all"))
}

func TestALabelledRoleJoinsViewEditAndAdmin(t *testing.T) {
	ns := namespace(t)
	config, request := member(t, ns, "admin", "admin"), "GET /apis/later.example.com/v1/namespaces/"+ns+"/things"
	check(core.RbacV1().ClusterRoles().Create(t.Context(), &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{Name: ns, Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
		Rules:      []rbacv1.PolicyRule{{Verbs: []string{"list"}, APIGroups: []string{"later.example.com"}, Resources: []string{"things"}}},
	}, metav1.CreateOptions{}))
	awaitStatus(t, config, request, http.StatusNotFound)
	must(t, core.RbacV1().ClusterRoles().Delete(t.Context(), ns, metav1.DeleteOptions{}))
	awaitStatus(t, config, request, http.StatusForbidden)
}

func TestAWatchEndsWithItsAccountOrItsRole(t *testing.T) {
	ns := namespace(t)
	watchAs := func(config *rest.Config) <-chan struct{} {
		w := check(kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(ns).Watch(t.Context(), metav1.ListOptions{}))
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			for range w.ResultChan() {
			}
		}()
		return ended
	}
	watch := func(account string) <-chan struct{} { return watchAs(member(t, ns, account, "view")) }
	demoted := watch("demoted")
	pretender := member(t, ns, "pretender", "edit")
	pretender.Impersonate.UserName = "system:serviceaccount:" + ns + ":target"
	member(t, ns, "target", "")
	check(core.RbacV1().ClusterRoleBindings().Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: named(ns), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ns, Name: "target"}},
	}, metav1.CreateOptions{}))
	awaitStatus(t, pretender, "GET /api/v1/namespaces/"+ns+"/configmaps", http.StatusOK)
	pretended := watchAs(pretender)
	must(t, core.RbacV1().RoleBindings(ns).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	kept, deleted := watch("kept"), watch("deleted")
	must(t, core.CoreV1().ServiceAccounts(ns).Delete(t.Context(), "deleted", metav1.DeleteOptions{}))
	<-demoted
	<-pretended
	<-deleted
	select {
	case <-kept:
		t.Error("a watch was ended though its user keeps the right")
	default:
	}
}

func TestOneUserLeavesRoomForTheOthers(t *testing.T) {
	ns := namespace(t)
	for _, c := range []struct {
		name, request string
		share         int
	}{
		{"short", "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews", 50},
		{"long", "GET /apis/rouse.dev/v1/namespaces/" + ns + "/services/x/log", 1000},
	} {
		greedy, other := member(t, ns, c.name, "view"), member(t, ns, c.name+"-other", "view")
		client, statuses := check(rest.HTTPClientFor(greedy)), make(chan int, c.share+1)
		var ends []io.Closer
		method, path, _ := strings.Cut(c.request, " ")
		for range c.share + 1 {
			stalled, end := io.Pipe()
			ends = append(ends, end)
			go func() {
				r := check(http.NewRequest(method, admin.Host+path, stalled))
				r.ContentLength = 2
				r.Header.Set("Content-Type", "application/json")
				status := 0 // for one that is cut short
				if response, err := client.Do(r); err == nil {
					status, _ = response.StatusCode, response.Body.Close()
				}
				statuses <- status
			}()
		}
		if got := <-statuses; got != http.StatusTooManyRequests || statusOf(other, c.request) == http.StatusTooManyRequests {
			t.Errorf("%s: the one too many got %d, or another user was refused", c.name, got)
		}
		for _, end := range ends {
			must(t, end.Close())
		}
		for range c.share {
			if got := <-statuses; got == http.StatusTooManyRequests {
				t.Errorf("%s: a request within the share was refused", c.name)
			}
		}
	}
}

func TestTokensAreBoundedAndCanBeReviewed(t *testing.T) {
	ns := namespace(t)
	member(t, ns, "robot", "")
	for seconds, want := range map[int64]int64{599: 0, 600: 600, 365 * 86400: 365 * 86400, 1 << 62: 365 * 86400} {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &seconds}}
		got, err := core.CoreV1().ServiceAccounts(ns).CreateToken(t.Context(), "robot", request, metav1.CreateOptions{})
		if want == 0 && !apierrors.IsInvalid(err) || want != 0 && (err != nil || *got.Spec.ExpirationSeconds != want) {
			t.Errorf("asked for %d seconds and got %v, %v", seconds, got.Spec, err)
		}
	}
	token := tokenOf(t, ns, "robot", "vault")
	for audience, want := range map[string]string{"vault": "system:serviceaccount:" + ns + ":robot", "other": ""} {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{audience}}}
		if got := check(core.AuthenticationV1().TokenReviews().Create(t.Context(), review, metav1.CreateOptions{})).Status; got.User.Username != want || got.Authenticated != (want != "") {
			t.Errorf("for %s: %+v", audience, got)
		}
	}
}

func TestKubectlAuth(t *testing.T) {
	k := newKubectl(t)
	k.run("create serviceaccount robot")
	k.run("create role reader --verb get,list --resource configmaps,widgets")
	k.run("create rolebinding reader --role reader --serviceaccount " + k.namespace + ":robot")
	k.run("get rolebindings -o wide", `reader +Role/reader .*ServiceAccount/test-\w+/robot`)
	k.run("explain rolebinding.roleRef", "apiGroup")
	k.run("describe serviceaccount robot", "robot")
	robot := " --as system:serviceaccount:" + k.namespace + ":robot"
	testenv.Eventually(t, func() error { return k.try("", "auth can-i list widgets"+robot, 0, "^yes") })
	k.feed("", "auth can-i delete widgets"+robot, 1, "^no")
	k.feed("", "auth can-i list widgets -A"+robot, 1, "^no")
	k.run("auth can-i get /version"+robot, "^yes")
	k.run("auth can-i --list"+robot, `widgets.test.rouse.dev +\[\] +\[\] +\[get list\]`, `\[/version\]`)
	k.run("auth can-i * *", "^yes")
	k.run("auth whoami", "admin", "system:masters")
	k.run("create secret generic legacy --type kubernetes.io/service-account-token", "Warning: .*create token")
	k.run("create token robot --duration 10m", `^eyJ\S+\.\S+\.\S+`)
	for manifest, want := range map[string]string{
		"kind: Role\nrules: [{verbs: [get], resources: [pods]}]":                                                `rules\[0\].apiGroups`,
		"kind: Role\nrules: [{verbs: [get], nonResourceURLs: [/x]}]":                                            "use a ClusterRole",
		"kind: RoleBinding\nroleRef: {kind: ClusterRole, name: view}":                                           "cannot change",
		"kind: ClusterRoleBinding\nroleRef: {kind: Role, name: x}\nsubjects: [{kind: ServiceAccount, name: x}]": `(?s)roleRef.kind.*subjects\[0\].namespace`,
	} {
		k.feed("apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: reader}\n"+manifest, "apply --server-side --force-conflicts -f -", 1, want)
	}
}

func TestTheAuditLogSaysWhoAndWhatButNoValue(t *testing.T) {
	ns := namespace(t)
	config := member(t, ns, "editor", "edit")
	secrets := kubernetes.NewForConfigOrDie(config).CoreV1().Secrets(ns)
	check(secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: named("db"), StringData: map[string]string{"password": "hunter2"}}, metav1.CreateOptions{}))
	check(secrets.Get(t.Context(), "db", metav1.GetOptions{}))
	_, _ = secrets.Update(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: types.UID(strings.Repeat("<", 100_000))}}, metav1.UpdateOptions{})
	statusOf(config, "GET /api/v1/namespaces/"+ns+"/pods")
	statusOf(config, "GET /apis/rouse.dev/v1/namespaces/"+ns+"/functions/f/proxy/?key=hunter2")
	statusOf(config, "DELETE /api/v1/namespaces/"+ns)
	statusOf(bearing("nonsense"), "GET /api/v1/namespaces/"+ns+"/events?"+strings.Repeat("x", 100_000))
	path := filepath.Join(sharedDir, "audit", "audit.log")
	testenv.Eventually(t, func() error {
		var got []string
		for line := range strings.Lines(string(check(os.ReadFile(path)))) {
			var e auditv1.Event
			if json.Unmarshal([]byte(line), &e) == nil && e.Stage == auditv1.StageResponseComplete || e.ResponseStatus != nil && e.ResponseStatus.Code == 401 {
				if e.ObjectRef != nil && e.ObjectRef.Namespace == ns && e.User.Username != "admin" && e.ObjectRef.Resource != "configmaps" {
					got = append(got, fmt.Sprint(strings.TrimPrefix(e.User.Username, "system:serviceaccount:"+ns+":"), " ", e.Verb, " ", e.ObjectRef.Resource, " ", e.ResponseStatus.Code))
				}
			}
			if strings.Contains(line, "hunter2") || strings.Contains(line, "aHVudGVyMg") || strings.Contains(line, config.BearerToken) || len(line) > 10_000 {
				t.Fatalf("the log has %.2000s", line)
			}
		}
		slices.Sort(got)
		if want := []string{" list events 401", "editor create secrets 201", "editor delete namespaces 403", "editor get functions 200", "editor get secrets 200", "editor update secrets 409"}; !slices.Equal(got, want) {
			return fmt.Errorf("got %q, want %q", got, want)
		}
		return nil
	})
	if mode := check(os.Stat(path)).Mode(); mode&0o077 != 0 {
		t.Errorf("the log has mode %v", mode)
	}
}

func TestSecretsAreSealedOnDisk(t *testing.T) {
	dir := t.TempDir()
	s := start(t, options(dir, "127.0.0.1:0"))
	api := kubernetes.NewForConfigOrDie(s.Config()).CoreV1()
	check(api.Secrets("default").Create(t.Context(), &corev1.Secret{ObjectMeta: named("db"), StringData: map[string]string{"password": "sealed-value"}}, metav1.CreateOptions{}))
	check(api.ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("db"), Data: map[string]string{"user": "open-value"}}, metav1.CreateOptions{}))
	s.Stop()
	found := map[string]bool{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content := check(os.ReadFile(path))
			for _, value := range []string{"sealed-value", "open-value"} {
				found[value] = found[value] || bytes.Contains(content, []byte(value))
			}
		}
		return err
	}))
	if found["sealed-value"] || !found["open-value"] {
		t.Errorf("found in the data folder: %v", found)
	}

	key := pki.SealerFile(filepath.Join(dir, "pki"))
	must(t, os.Rename(key, key+".away"))
	if _, err := apiserver.Start(t.Context(), options(dir, "127.0.0.1:0")); !strings.Contains(fmt.Sprint(err), "restore "+key) {
		t.Fatalf("with no key: %v", err)
	}
	must(t, os.Rename(key+".away", key))
	api = kubernetes.NewForConfigOrDie(start(t, options(dir, "127.0.0.1:0")).Config()).CoreV1()
	if got := check(api.Secrets("default").Get(t.Context(), "db", metav1.GetOptions{})).Data["password"]; string(got) != "sealed-value" {
		t.Errorf("got %q", got)
	}
}
