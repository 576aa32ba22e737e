package cli_test

import (
	"bytes"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/cli"
)

func TestCompletionOffersTheNamesOfObjects(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "two")
	u.runs("secret set database USER=shop")
	u.runs("kubeconfig create ann")
	u.runs("domain add " + u.namespace + ".example.com shop --wait=false")
	u.typing("{apiVersion: kubeless.io/v1beta1, kind: CronJobTrigger, metadata: {name: tick}, spec: {function-name: f, schedule: '* * * * *'}}").runs("apply -f - --wait=false")
	for line, want := range map[string]string{
		"describe ": "cronjobtrigger/tick shop", "delete shop ": "cronjobtrigger/tick", "logs shop ": "", "logs shop --revision ": "shop-00001 shop-00002",
		"rollback shop ": "shop-00001 shop-00002", "traffic shop ": "@latest= shop-00001= shop-00002=",
		"domain add a.test s": "shop", "domain delete ": u.namespace + ".example.com", "trigger cronjob update ": "tick",
		"secret delete ": "database", "deploy app --env-from-secret ": "database", "kubeconfig revoke ": "ann",
		"list -o ": "json yaml", "list -n knative": "knative-serving", "deploy app --runtime python3.8": "python3.8",
	} {
		var out bytes.Buffer
		words := strings.Split(line, " ")
		last := len(words) - 1
		if strings.HasPrefix(words[last-1], "-") {
			last--
		}
		args := append(append([]string{"__complete"}, words[:last]...), "--kubeconfig", kubeconfig, "-n", u.namespace)
		cli.RunAs(t.Context(), "rouse", append(args, words[last:]...), nil, &out, new(bytes.Buffer))
		if names, _, _ := strings.Cut("\n"+out.String(), "\n:"); strings.Join(strings.Fields(names), " ") != want {
			t.Errorf("after %q come %q, want %q", line, &out, want)
		}
	}
}
