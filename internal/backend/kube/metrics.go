package kube

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
)

// A revision that scales on its figures asks for them at most once in metricsPeriod, and their lack is told of once in
// metricsComplaint. Those of all others are only for show, and are asked for together, once in shownPeriod.
const metricsPeriod, shownPeriod, metricsComplaint = 5 * time.Second, 15 * time.Second, 10 * time.Minute

// metrics holds the metrics API's last word on some Pods.
type metrics struct {
	mu         sync.Mutex
	pods       map[types.NamespacedName]sample
	asking     bool
	answered   time.Time
	complained time.Time
}

// A sample leaves the sidecar out, as targets are shares of the user's requests.
type sample struct {
	cores  float64
	memory int64
}

// usage adds up a rate, which is all that the metrics API gives.
type usage struct {
	cpu time.Duration
	at  time.Time
}

// Usage implements backend.Measured. It never waits for the API.
func (i *instance) Usage() (backend.Usage, bool) {
	pod := i.current.Load()
	if pod == nil {
		return backend.Usage{}, false
	}
	latest, found := i.launcher.sample(pod.Name)
	now := time.Now()
	if !i.usage.at.IsZero() {
		i.usage.cpu += time.Duration(latest.cores * float64(now.Sub(i.usage.at)))
	}
	i.usage.at = now
	return backend.Usage{CPU: i.usage.cpu, Memory: latest.memory}, found
}

func (l *Launcher) sample(pod string) (sample, bool) {
	m, period := &l.backend.shown, shownPeriod
	if rules, _ := l.backend.Settings().Scaling(l.revision.Annotations, 0); rules.HPA.Targets.CPU > 0 || rules.HPA.Targets.Memory > 0 {
		m, period = &l.metrics, metricsPeriod
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.asking && time.Since(m.answered) >= period {
		m.asking = true
		go l.askMetrics(m) // which call bounds
	}
	latest, found := m.pods[types.NamespacedName{Namespace: l.revision.Namespace, Name: pod}]
	return latest, found
}

func (l *Launcher) askMetrics(m *metrics) {
	own, selector := m == &l.metrics, servingv1.RevisionUIDLabel
	if own {
		selector += "=" + string(l.revision.UID)
	}
	var list struct {
		Items []struct {
			Metadata   types.NamespacedName
			Containers []struct {
				Name  string
				Usage corev1.ResourceList
			}
		}
	}
	err := call(context.Background(), func(ctx context.Context) error {
		answer, err := l.backend.Client.CoreV1().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1").NamespaceIfScoped(l.revision.Namespace, own).Resource("pods").
			Param("labelSelector", selector).SetHeader("Accept", "application/json").DoRaw(ctx)
		if err != nil {
			return err
		}
		return json.Unmarshal(answer, &list)
	})
	pods := map[types.NamespacedName]sample{}
	for _, item := range list.Items {
		for _, c := range item.Containers {
			if sum := pods[item.Metadata]; c.Name != SidecarName {
				pods[item.Metadata] = sample{sum.cores + c.Usage.Cpu().AsApproximateFloat64(), sum.memory + c.Usage.Memory().Value()}
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pods, m.asking, m.answered = pods, false, time.Now()
	if own && err != nil && time.Since(m.complained) > metricsComplaint {
		m.complained = time.Now()
		l.backend.Warn(l.revision, "FailedGetResourceMetric", "The revision cannot scale on CPU or memory, as the metrics API does not answer ("+err.Error()+"): install metrics-server.")
	}
}
