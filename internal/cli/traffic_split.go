package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// latestTarget stands for whichever revision is the latest ready one, now and later.
const latestTarget = "@latest"

// split is a Service's spec.traffic. Its methods name a revision by its name or latestTarget.
type split []servingv1.TrafficTarget

func share(t servingv1.TrafficTarget) int64 { return ptr.Deref(t.Percent, 0) }

func targetName(t servingv1.TrafficTarget) string { return cmp.Or(t.RevisionName, latestTarget) }

func (s split) tagged(tag string) int {
	return slices.IndexFunc(s, func(t servingv1.TrafficTarget) bool { return tag != "" && t.Tag == tag })
}

// add returns the index of a new target that has no share.
func (s *split) add(revision string) int {
	t := servingv1.TrafficTarget{LatestRevision: new(revision == latestTarget), Percent: new(int64(0))}
	if revision != latestTarget {
		t.RevisionName = revision
	}
	*s = append(*s, t)
	return len(*s) - 1
}

func (s split) untag(tag string) error {
	i := s.tagged(tag)
	if i < 0 {
		return fmt.Errorf("there is no tag %q to remove; `rouse traffic NAME` shows the tags", tag)
	}
	s[i].Tag = ""
	return nil
}

// tag takes REVISION=TAG.
func (s *split) tag(pair string) error {
	revision, tag, _ := strings.Cut(pair, "=")
	if revision == "" || tag == "" {
		return fmt.Errorf("--tag is %q; write REVISION=TAG, as in @latest=preview", pair)
	}
	if i := s.tagged(tag); i >= 0 {
		if holder := targetName((*s)[i]); holder != revision {
			return fmt.Errorf("the tag %s is on %s; add --untag %[1]s to move it", tag, holder)
		}
		return nil
	}
	i := slices.IndexFunc(*s, func(t servingv1.TrafficTarget) bool { return t.Tag == "" && targetName(t) == revision })
	if i < 0 {
		i = s.add(revision)
	}
	(*s)[i].Tag = tag
	return nil
}

// assign replaces every share. Each pair is REVISION=PERCENT or TAG=PERCENT.
func (s *split) assign(pairs []string) error {
	for i := range *s {
		(*s)[i].Percent = new(int64(0))
	}
	var total uint64
	assigned := map[int]bool{}
	for _, pair := range pairs {
		name, digits, _ := strings.Cut(pair, "=")
		percent, err := strconv.ParseUint(strings.TrimSuffix(digits, "%"), 10, 64)
		if name == "" || err != nil || percent > 100 {
			return fmt.Errorf("%q is not a share; write REVISION=PERCENT with a whole number up to 100, as in @latest=10", pair)
		}
		i := slices.IndexFunc(*s, func(t servingv1.TrafficTarget) bool { return targetName(t) == name })
		if i < 0 {
			i = s.tagged(name)
		}
		if i < 0 {
			i = s.add(name)
		}
		if assigned[i] {
			return fmt.Errorf("%s is given two shares; give it one", targetName((*s)[i]))
		}
		assigned[i], (*s)[i].Percent = true, new(int64(percent))
		total += percent
	}
	if total != 100 {
		return fmt.Errorf("the shares add up to %d; name every revision that is to get requests, and make them add up to 100", total)
	}
	return nil
}

// pruned drops the targets that no request can reach, which would keep their revisions from being collected.
func (s split) pruned() split {
	return slices.DeleteFunc(s, func(t servingv1.TrafficTarget) bool { return t.Tag == "" && share(t) == 0 })
}
