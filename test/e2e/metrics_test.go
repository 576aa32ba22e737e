//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"rouse.dev/rouse/internal/testenv"
)

const monitoring = "../../deploy/monitoring/"

// metricTargets goes by the annotations on a cluster, as Prometheus's usual configuration does.
func (u *user) metricTargets() (targets []string) {
	if !onCluster {
		return []string{u.address + ":8081"}
	}
	var pods corev1.PodList
	u.must(u.client.List(u.t.Context(), &pods, client.InNamespace("knative-serving")))
	for _, pod := range pods.Items {
		if pod.Annotations["prometheus.io/scrape"] == "true" && pod.DeletionTimestamp == nil {
			targets = append(targets, pod.Status.PodIP+":"+pod.Annotations["prometheus.io/port"])
		}
	}
	return targets
}

// startPrometheus returns what waits until a query has a result that is a number.
func (u *user) startPrometheus() (await func(query string)) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	u.must(free.Close())
	dir := u.t.TempDir()
	rules, err := filepath.Abs(monitoring + "alerts.yaml")
	u.must(err)
	targets, _ := json.Marshal(u.metricTargets())
	u.must(os.WriteFile(dir+"/config.yaml", fmt.Appendf(nil,
		"{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q], scrape_configs: [{job_name: rouse, static_configs: [{targets: %s}]}]}", rules, targets), 0o600))
	server := testenv.Start(u.t, exec.Command(testenv.Tool(u.t, "prometheus"), "--config.file", dir+"/config.yaml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", free.Addr().String()))
	return func(query string) {
		u.t.Helper()
		testenv.Eventually(u.t, func() error {
			request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, "http://"+free.Addr().String()+"/api/v1/query?query="+url.QueryEscape(query), nil)
			u.must(err)
			_, answer, _ := send(http.DefaultTransport, request)
			if !regexp.MustCompile(`"value":\[[\d.]+,"\d`).MatchString(answer) {
				return fmt.Errorf("%s gives %s\n%s", query, answer, server.Output())
			}
			return nil
		})
	}
}

func (u *user) promtool(stdin string, args ...string) (string, error) {
	cmd := exec.Command(testenv.Tool(u.t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestPrometheusHasDataForEveryPanelAndAlert(t *testing.T) {
	testenv.Tool(t, "python3")
	u := soleUser(t)
	await := u.startPrometheus()
	u.apply(ksvc("shop", "{"+drowsy+", spec: {containers: [{image: APP}]}}") + "---\n" +
		annotated(functionOf("job", "python", returning("1 / len(event['data'])")), "rouse.dev/async: 'true', rouse.dev/async-retry: '0'"))
	u.fails(ksvc("crash", "{spec: {containers: [{image: APP, args: [exit]}]}}"), "rouse", "apply", "-f", "-")
	u.untilReplicas("shop-00001", 0)
	// A rate needs a series to be there before it rises.
	for round := 1; round <= 2; round++ {
		u.untilReplicas("shop-00001", 0)
		u.get("shop", "/burn?ms=20")
		equal(t, "the status", u.status("nobody", "/"), http.StatusNotFound)
		u.post(u.url("job", "/"), "", "Prefer", "respond-async")
		await(fmt.Sprint(`sum(rouse_wake_duration_seconds_count{kn_service_name="shop"}) == `, round))
		await(fmt.Sprint(`sum(rouse_requests_total{kn_service_name="job", http_response_status_code="500"}) == `, round))
		await(fmt.Sprint(`rouse_trigger_events_total{kind="service", name="job", result="dead"} == `, round))
	}
	load := u.startLoad(2, u.url("shop", "/burn?ms=2"))
	await(`rate(rouse_revision_cpu_seconds_total{kn_service_name="shop"}[1m]) > 0 and rouse_revision_memory_bytes > 1e5`)

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text, err := os.ReadFile(monitoring + "grafana.json")
	u.must(err)
	u.must(json.Unmarshal(text, &dashboard))
	variables := strings.NewReplacer("$namespace", ".*", "$service", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			if !onCluster || !strings.HasSuffix(panel.Title, "of one machine") {
				await(variables.Replace(target.Expr))
			}
		}
	}
	served := load.finish()
	requests := 2
	for _, n := range served {
		requests += n
	}
	await(fmt.Sprint(`sum(http_server_request_duration_seconds_count{kn_service_name="shop"}) == `, requests))

	for _, alert := range []string{"RouseDeadLetters", "RouseRevisionFailing", "RouseServiceErrors"} {
		await(`ALERTS{alertname="` + alert + `"}`)
	}
	rules, err := os.ReadFile(monitoring + "alerts.yaml")
	u.must(err)
	for _, name := range regexp.MustCompile(`\b(rouse|kn_revision_pods|process)_\w+`).FindAllString(string(rules), -1) {
		if !onCluster || name != "rouse_disk_free_bytes" {
			await(name)
		}
	}
	if output, err := u.promtool("", "check", "rules", "--lint-fatal", monitoring+"alerts.yaml"); err != nil {
		t.Errorf("promtool on the rules: %v\n%s", err, output)
	}
	for _, target := range u.metricTargets() {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+target+"/metrics", nil)
		u.must(err)
		_, metrics, err := send(http.DefaultTransport, request)
		u.must(err)
		if output, err := u.promtool(metrics, "check", "metrics"); err != nil {
			t.Errorf("promtool on %s: %v\n%s", target, err, output)
		}
	}
}
