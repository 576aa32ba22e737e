package cli_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
)

func (u user) hasSplit(want string) {
	u.Helper()
	var targets []string
	for _, t := range u.service("shop").Spec.Traffic {
		targets = append(targets, strings.TrimSuffix(fmt.Sprintf("%s=%d#%s", cmp.Or(t.RevisionName, "@latest"), *t.Percent, t.Tag), "#"))
	}
	if got := strings.Join(targets, " "); got != want {
		u.Errorf("the split is %s, want %s", got, want)
	}
}

func (u user) deploys(images ...string) {
	u.Helper()
	for _, image := range images {
		if image == "broken" {
			u.fails("deploy broken --name shop")
		} else {
			u.runs("deploy --name shop " + image)
		}
	}
}

func TestTrafficSplitsAndTags(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "two")
	u.runs("traffic shop").prints(`100% +shop-00002 +@latest`).says(`^$`)
	for _, step := range []struct{ args, want string }{
		{"shop-00001=90 @latest=10% --tag @latest=next", "@latest=10#next shop-00001=90"},
		{"--tag shop-00001=old,shop-00002=new", "@latest=10#next shop-00001=90#old shop-00002=0#new"},
		{"old=50 new=50", "@latest=0#next shop-00001=50#old shop-00002=50#new"},
		{"--untag next --tag shop-00002=next", "shop-00001=50#old shop-00002=50#new shop-00002=0#next"},
		{"@latest=100 --untag old --untag new", "shop-00002=0#next @latest=100"},
	} {
		u.runs("traffic shop " + step.args).says(`namespace ` + u.namespace + ` on https://`).prints(`next +http://next-shop\.`)
		u.hasSplit(step.want)
	}
	u.runs("traffic shop -o json").prints(`"percent": 100`)
}

func TestTrafficRefusesASplitThatCannotWork(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "broken")
	u.runs("deploy cart")
	u.runs("traffic shop --tag @latest=live")
	for args, message := range map[string]string{
		"shop @latest=90":            `add up to 90`,
		"shop @latest":               `REVISION=PERCENT`,
		"shop @latest=101":           `REVISION=PERCENT`,
		"shop @latest=50 live=50":    `two shares`,
		"shop shop-00009=100":        `no revision "shop-00009"`,
		"shop cart-00001=100":        `no revision "cart-00001"`,
		"shop shop-00002=100":        `shop-00002 has failed \(the program exited`,
		"shop --tag live":            `REVISION=TAG`,
		"shop --tag shop-00001=live": `add --untag live`,
		"shop --tag @latest=Live":    `spec.traffic\[1\].tag`,
		"shop --untag absent":        `no tag "absent"`,
		"absent @latest=100":         `no service "absent"`,
	} {
		u.fails("traffic " + args).says(message)
		u.hasSplit("@latest=100#live")
	}
}

func TestRollbackStepsBackOverFailedRevisions(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "two", "broken", "four", "broken")
	u.runs("rollback shop").prints(`100% +shop-00004`)
	u.runs("rollback shop").prints(`100% +shop-00002`).says(`rouse traffic shop @latest=100`)
	u.runs("rollback shop")
	u.hasSplit("shop-00001=100")
	u.fails("rollback shop").says(`no earlier ready revision`)
	u.fails("rollback shop shop-00003").says(`has failed`)
	u.fails("rollback shop absent").says(`no revision "absent"`)
	u.runs("rollback shop shop-00004")
	u.hasSplit("shop-00004=100")
}

func TestRollbackDropsACanaryAndKeepsItsTag(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "two")
	u.runs("traffic shop shop-00001=90 @latest=10 --tag @latest=next")
	u.runs("rollback shop")
	u.hasSplit("@latest=0#next shop-00001=100")
}

func TestANewRevisionWithoutTrafficIsPointedOut(t *testing.T) {
	u := newUser(t)
	u.deploys("one")
	u.runs("traffic shop shop-00001=100")
	u.runs("deploy two --name shop").says(`pinned, so shop-00002 gets none.*rouse traffic shop @latest=100 -n ` + u.namespace)
	u.typing(serviceYAML("shop", "three")).runs("apply -f -").says(`pinned, so shop-00003 gets none`)
	u.runs("deploy four --name shop --wait=false").says(`pinned, so the new revision gets none`)
	u.hasSplit("shop-00001=100")
}
