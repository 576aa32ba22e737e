//go:build linux

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	cloudevents "github.com/cloudevents/sdk-go/v2"
	"golang.org/x/sync/errgroup"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

const publicBroker = "{apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {name: default, annotations: {rouse.dev/public: 'true'}}}\n"

// triggerOf returns a Trigger of the default Broker. More are further fields of its spec.
func triggerOf(name, function string, more ...string) string {
	return fmt.Sprintf("---\n{apiVersion: eventing.knative.dev/v1, kind: Trigger, metadata: {name: %s}, spec: {%s}}\n", name,
		strings.Join(append(more, "subscriber: {ref: {apiVersion: kubeless.io/v1beta1, kind: Function, name: "+function+"}}"), ", "))
}

func (u *user) untilTriggers(names ...string) {
	u.t.Helper()
	for _, name := range names {
		u.untilTrigger(name, &eventingv1.Trigger{}, triggerIsReady)
	}
}

// sender returns what sends to the default Broker with the CloudEvents SDK.
func (u *user) sender() func(ctx context.Context, id, kind string, data []byte) error {
	client, err := cloudevents.NewClientHTTP(cloudevents.WithTarget(u.url("default-broker", "/")), func(p *cloudevents.HTTPProtocol) error {
		p.Client = &http.Client{Transport: u.transport()}
		return nil
	})
	u.must(err)
	return func(ctx context.Context, id, kind string, data []byte) error {
		e := cloudevents.NewEvent()
		e.SetID(id)
		e.SetType(kind)
		e.SetSource("/tests")
		e.SetExtension("colour", "red")
		e.SetDataContentType(cloudevents.ApplicationJSON)
		e.DataEncoded = data
		if result := client.Send(ctx, e); !cloudevents.IsACK(result) {
			return result
		}
		return nil
	}
}

// inParallel calls do for each message of an ordeal.
func (u *user) inParallel(do func(n int) error) {
	u.t.Helper()
	var group errgroup.Group
	group.SetLimit(16)
	for n := range ordealSize {
		group.Go(func() error { return do(n) })
	}
	u.must(group.Wait())
}

func (u *user) post(url, body string, headers ...string) (*http.Response, string) {
	u.t.Helper()
	res, text, err := postVia(u.t.Context(), u.transport(), url, body, headers...)
	u.must(err)
	return res, text
}

func postVia(ctx context.Context, via http.RoundTripper, url, body string, headers ...string) (*http.Response, string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	res, err := via.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = res.Body.Close() }()
	text, err := io.ReadAll(res.Body)
	return res, string(text), err
}

const replier = `def handler(event, context):
    for name, value in {'Content-Type': 'application/json', 'ce-specversion': '1.0', 'ce-id': event['event-id'] + '-reply', 'ce-type': 'receipt', 'ce-source': '/till'}.items():
        event['extensions']['response'].set_header(name, value)
    return '{"paid":true}'
`

func TestABrokerFiltersRoutesRepliesAndKeepsEventsForAMissingSubscriber(t *testing.T) {
	u, c := eventUser(t)
	u.create(triggerOf("late", "late", "filter: {attributes: {type: order, colour: ''}}", "delivery: {retry: 0}"))
	var late eventingv1.Trigger
	because := func(reason string) func(*eventingv1.DeliveryStatus) bool {
		return func(s *eventingv1.DeliveryStatus) bool { return s.Condition(servingv1.ConditionReady).Reason == reason }
	}
	u.untilTrigger("late", &late, because("BrokerNotReady"))
	u.apply(c.forwarder("books", "1") + "---\n" + functionOf("till", "python", replier))
	u.create(publicBroker + triggerOf("receipts", "books", "filter: {attributes: {type: receipt}}") + triggerOf("orders", "till", "filter: {attributes: {type: order}}"))
	u.untilTriggers("receipts", "orders")
	u.untilTrigger("late", &late, func(s *eventingv1.DeliveryStatus) bool {
		return because("TargetMissing")(s) && s.Condition(eventingv1.ConditionReading).Status == "True"
	})
	equal(t, "the address of a missing subscriber", late.Status.SubscriberURI, "")

	send, ctx := u.sender(), t.Context()
	u.must(send(cloudevents.WithEncodingBinary(ctx), "binary", "order", []byte(`{"n":1}`)))
	u.must(send(cloudevents.WithEncodingStructured(ctx), "structured", "order", []byte(`{"n":2}`)))
	u.must(send(ctx, "unwanted", "other", []byte(`{}`)))
	c.await(u, 2)
	u.untilTrigger("late", &late, func(s *eventingv1.DeliveryStatus) bool {
		return s.Lag == 2 && strings.Contains(s.LastError, "waiting for the target")
	})
	u.apply(c.forwarder("late", "1"))
	u.untilTrigger("late", &late, func(s *eventingv1.DeliveryStatus) bool { return s.Lag == 0 && triggerIsReady(s) })
	var got []string
	for _, call := range c.await(u, 4) {
		h := call.Headers
		got = append(got, strings.Join([]string{call.Function, h["ce-id"], h["ce-colour"], call.Body, h["event-type"], h["event-attempt"], h["prefer"]}, " "))
	}
	equal(t, "the calls", strings.Join(slices.Sorted(slices.Values(got)), "\n"), `books binary-reply  {"paid":true} application/json 1 reply
books structured-reply  {"paid":true} application/json 1 reply
late binary red {"n":1} application/json 1 reply
late structured red {"n":2} application/json 1 reply`)

	attributes := []string{"ce-specversion", "1.0", "ce-id", "1", "ce-type", "other", "ce-source", "/tests"}
	for _, try := range []struct{ size, headers, want int }{{1 << 20, 8, 202}, {1<<20 + 1, 8, 413}, {1, 6, 400}, {1, 0, 400}} {
		res, text := u.post(u.url("default-broker", "/"), strings.Repeat("x", try.size), attributes[:try.headers]...)
		equal(t, fmt.Sprint(try, text), res.StatusCode, try.want)
	}
	equal(t, "a GET", u.status("default-broker", "/"), 405)
	for manifest, want := range map[string]string{
		triggerOf("late", "late", "broker: other"):                          "spec.broker cannot change",
		triggerOf("x", "x", "delivery: {backoffDelay: 5s}"):                 "ISO 8601",
		triggerOf("x", "x", "filters: [{exact: {type: a}}]"):                "use spec.filter.attributes",
		triggerOf("x", "x", "filter: {attributes: {Type: a}}"):              "lower-case",
		triggerOf("x", "x", "delivery: {deadLetterSink: {uri: /relative}}"): "needs a ref",
	} {
		contains(t, u.fails(manifest, "kubectl", "apply", "-f", "-"), want)
	}
	u.run("kubectl", "annotate", "broker", "default", "rouse.dev/public-")
	u.until("the Broker has no public host", func() bool { return u.status("default-broker", "/") == 404 })
}

func TestABrokerLosesNothing(t *testing.T) {
	u, c := eventUser(t)
	forwarder := func(version string) string { return c.forwarder("sink", version) }
	u.apply(forwarder("first"))
	u.create(publicBroker + triggerOf("all", "sink", "delivery: "+quickRetries))
	u.untilTriggers("all")
	send := u.sender()
	u.ordeal(c, forwarder, func() {
		u.inParallel(func(n int) error { return send(t.Context(), strconv.Itoa(n), "numbered", numbered(n, "")) })
	})
}
