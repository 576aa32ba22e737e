package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"rouse.dev/rouse/internal/activity"
	"rouse.dev/rouse/internal/pool"
)

const shownChanges = 8

// scalingRows says why a service's revisions have the instances that they have, and what last changed that.
func (c *client) scalingRows(ctx context.Context, name string) (now, changes [][]string) {
	var live activity.Activity
	// No sample is as late as that, and none is wanted.
	request := c.ownRoute(http.MethodGet, c.namespace, "services").Name(name).SubResource("activity").Param("after", strconv.Itoa(1<<53))
	if err := getJSON(ctx, request, &live); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		c.warn("the server cannot say how the service scales: " + err.Error()) // the rest of a description is still of use
	}
	type change struct {
		pool.Change
		revision string
	}
	var all []change
	now, changes = [][]string{{"SCALING", "STATE", "INSTANCES", "REQUESTS", "ERRORS", "WHY"}}, [][]string{{"SCALED", "AGE", "CHANGE", "WHY"}}
	for _, revision := range slices.Backward(live.Revisions) {
		if revision.Routed || revision.Desired > 0 {
			now = append(now, []string{revision.Name, string(revision.State), fmt.Sprintf("%d/%d", revision.Ready, revision.Desired),
				fmt.Sprint(revision.Requests), fmt.Sprint(revision.Errors), revision.Why})
		}
		for _, one := range slices.Backward(revision.Changes) {
			all = append(all, change{one, revision.Name})
		}
	}
	slices.SortStableFunc(all, func(a, b change) int { return b.Time.Compare(a.Time) })
	for _, one := range all[:min(len(all), shownChanges)] {
		changes = append(changes, []string{one.revision, age(one.Time), fmt.Sprintf("%d to %d", one.From, one.To), one.Why})
	}
	return now, changes
}
