package serving

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/names"
)

// BrokerService returns the name of a Broker's core Service, with which its hosts begin.
func BrokerService(broker string) string { return names.Child(broker, "-broker") }

// ExposeBroker gives a Broker its core Service and its hosts, and writes the outcome into its status.
func (c *Controllers) ExposeBroker(ctx context.Context, broker *eventingv1.Broker) error {
	name, status, exposed := BrokerService(broker.Name), &broker.Status, fine
	service, err := loop.Find[corev1.Service](ctx, c.client, broker.Namespace, name)
	if err == nil && service == nil {
		service = &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: broker.Namespace, Name: name, OwnerReferences: []metav1.OwnerReference{
				*metav1.NewControllerRef(broker, eventingv1.GroupVersion.WithKind(brokerKind)),
			}},
			Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(80)}}},
		}
		err = c.store(ctx, broker, nil, service, "core Service")
	}
	if loop.Refused(err) {
		exposed = failed("CreationFailed", "The core Service %q cannot be stored: %v", name, err)
	} else if err != nil {
		return err
	} else if problem := notOurs(broker, brokerKind, service, "core Service", "NotOwned"); problem != nil {
		exposed = *problem
	}
	if exposed != fine {
		c.WithdrawBroker(client.ObjectKeyFromObject(broker))
		status.Address, status.URL = nil, ""
		status.Set(exposed.as(eventingv1.ConditionAddressable))
		return nil
	}
	before := status.URL
	if exposed = c.publishBroker(broker); exposed == fine && (before != status.URL || !isTrue(&status.Status, eventingv1.ConditionAddressable)) {
		exposed = c.awaitGateways(ctx)
	}
	status.Set(exposed.as(eventingv1.ConditionAddressable))
	return nil
}

func (c *Controllers) publishBroker(broker *eventingv1.Broker) verdict {
	name, current, named := BrokerService(broker.Name), c.Settings(), fine
	guard := c.guardFrom(brokerKind, client.ObjectKeyFromObject(broker), broker.Annotations)
	hosts := []gateway.Host{{Name: gateway.InternalHost(name, broker.Namespace), Internal: true, Broker: string(broker.UID), Policies: guard.policies}}
	if public, _ := strconv.ParseBool(broker.Annotations[eventingv1.PublicAnnotation]); public {
		if host, err := current.Host(name, "", broker.ObjectMeta); err != nil {
			named = failed("InvalidHost", "The Broker can have no public host, since %v: choose a shorter name.", err)
		} else if !gateway.IsInternalHost(host) && !strings.HasSuffix(host, current.LocalSuffix()) {
			hosts = append(hosts, gateway.Host{Name: host, Broker: string(broker.UID), Policies: guard.policies})
		}
	}
	routing, _ := current.Routing(broker.Annotations)
	held := c.expose(ownerName(brokerKind, client.ObjectKeyFromObject(broker)), hosts, routing, false, nil)
	broker.Status.Address, broker.Status.URL = &servingv1.Addressable{URL: "http://" + name + "." + broker.Namespace + current.LocalSuffix()}, ""
	if len(hosts) > 1 {
		broker.Status.URL = c.publicURL(hosts[1].Name)
	}
	return guard.verdict.worse(named).worse(held)
}

// WithdrawBroker takes a Broker's hosts out of the gateway.
func (c *Controllers) WithdrawBroker(key client.ObjectKey) { c.withdraw(ownerName(brokerKind, key)) }

func (c *Controllers) restoreBrokers(ctx context.Context) error {
	var brokers eventingv1.BrokerList
	err := c.client.List(ctx, &brokers)
	for i := range brokers.Items {
		if broker := &brokers.Items[i]; broker.DeletionTimestamp == nil && isTrue(&broker.Status.Status, eventingv1.ConditionAddressable) {
			c.publishBroker(broker)
		}
	}
	return err
}
