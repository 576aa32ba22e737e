package cli

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
)

// These are what Kafka's and NATS's triggers have in common.
var (
	selectorField = triggerField{flag: "function-selector", path: inSpec("functionSelector"), required: true, parse: parseSelector,
		usage: "the `labels` of the functions that each get every message, such as function=hello or 'tier in (a,b),!paused'"}
	topicColumns = []string{"TOPIC", "FUNCTION SELECTOR"}
)

func topicCells(s *triggerSpec) []string { return []string{s.Topic, selectorText(s.Selector)} }
func topicOf(s *triggerSpec) string      { return s.Topic }

var selectorOperators = map[selection.Operator]metav1.LabelSelectorOperator{
	selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
	selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
	selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
}

// parseSelector keeps every term. metav1.ParseToLabelSelector refuses !=, and drops one of two terms for a key.
func parseSelector(_ *client, text string) (any, error) {
	terms, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write terms such as KEY=VALUE, with commas between", err)
	}
	selector := metav1.LabelSelector{MatchLabels: map[string]string{}}
	for _, term := range terms {
		operator, known := selectorOperators[term.Operator()]
		_, taken := selector.MatchLabels[term.Key()]
		switch values := term.Values().List(); {
		case !known:
			return nil, fmt.Errorf("%s compares numbers, which a selector cannot; use =, !=, in or notin", term.String())
		case operator == metav1.LabelSelectorOpIn && len(values) == 1 && !taken:
			selector.MatchLabels[term.Key()] = values[0]
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: term.Key(), Operator: operator, Values: values})
		}
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(&selector)
}

func selectorText(selector metav1.LabelSelector) string {
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return "<all>"
	}
	return metav1.FormatLabelSelector(&selector)
}
