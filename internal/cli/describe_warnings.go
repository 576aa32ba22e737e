package cli

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// shownWarnings is how many of the newest warnings describe prints.
const shownWarnings = 5

// warningRows tells of the crashes, kills and throttling that leave a revision Ready.
func (c *client) warningRows(ctx context.Context, revisions []servingv1.Revision) ([][]string, error) {
	var events corev1.EventList
	err := c.coreAPI.Get().Namespace(c.namespace).Resource("events").Param("fieldSelector", "type=Warning,involvedObject.kind=Revision").Do(ctx).Into(&events)
	own := slices.DeleteFunc(events.Items, func(e corev1.Event) bool {
		return !slices.ContainsFunc(revisions, func(r servingv1.Revision) bool { return r.UID == e.InvolvedObject.UID })
	})
	slices.SortFunc(own, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	rows := [][]string{{"WARNING", "AGE", "COUNT", "MESSAGE"}}
	for _, e := range own[:min(len(own), shownWarnings)] {
		rows = append(rows, []string{e.Reason, age(e.LastTimestamp.Time), strconv.Itoa(int(e.Count)), e.Message})
	}
	return rows, err
}
