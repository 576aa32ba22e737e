# Prometheus's alerting rules for Rouse. They expect its scrape job to be named rouse.
groups:
- name: rouse
  rules:
  - alert: RouseDown
    expr: up{job="rouse"} == 0
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: Rouse does not answer at {{ $labels.instance }}.
      description: Read its log, and run `rouse doctor`.
  - alert: RouseServiceErrors
    expr: |
      sum by (k8s_namespace_name, kn_configuration_name) (rate(rouse_requests_total{http_response_status_code=~"5.."}[5m]))
        / sum by (k8s_namespace_name, kn_configuration_name) (rate(rouse_requests_total[5m])) > 0.05
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value | humanizePercentage }} of the requests to {{ $labels.kn_configuration_name }} fail.'
      description: Run `rouse logs {{ $labels.kn_configuration_name }} -n {{ $labels.k8s_namespace_name }}`.
  - alert: RouseRevisionFailing
    expr: rouse_revision_state{state="failing"} and ignoring (state) kn_revision_pods_desired > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: No instance of {{ $labels.kn_revision_name }} can run.
      description: Run `rouse describe {{ $labels.kn_configuration_name }} -n {{ $labels.k8s_namespace_name }}`.
  - alert: RouseRequestsWaiting
    expr: |
      histogram_quantile(0.95, sum by (k8s_namespace_name, kn_configuration_name, le) (rate(rouse_queue_duration_seconds_bucket[5m]))) > 5
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Requests to {{ $labels.kn_configuration_name }} wait {{ $value | humanizeDuration }} for an instance.
      description: Run `rouse describe {{ $labels.kn_configuration_name }} -n {{ $labels.k8s_namespace_name }}`, which says what limits it.
  - alert: RouseNoRoom
    expr: kn_revision_pods_desired > kn_revision_pods_requested
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The machine has no room for the instances that {{ $labels.kn_revision_name }} needs.
      description: Raise --max-instances or --max-memory, or lower a min-scale.
  - alert: RouseTriggerNotReading
    expr: rouse_trigger_reading == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }}/{{ $labels.name }} cannot read its source.'
      description: Run `rouse trigger list -n {{ $labels.k8s_namespace_name }}`.
  - alert: RouseTriggerFallingBehind
    expr: rouse_trigger_lag > 1000 and deriv(rouse_trigger_lag[10m]) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} events wait for {{ $labels.kind }}/{{ $labels.name }}, and more keep coming.'
      description: Raise its concurrency, or its target's max-scale.
  - alert: RouseDeadLetters
    expr: increase(rouse_trigger_events_total{result="dead"}[15m]) > 0
    labels: {severity: warning}
    annotations:
      summary: '{{ $labels.kind }}/{{ $labels.name }} has given up on events.'
      description: Run `rouse deadletters list -n {{ $labels.k8s_namespace_name }}`.
  - alert: RouseDiskAlmostFull
    expr: rouse_disk_free_bytes < 2^30
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: The data folder's disk has {{ $value | humanize1024 }}B left, and writes stop at 64 MiB.
      description: Run `rouse image prune`, or make the disk larger.
  - alert: RouseFewDescriptors
    expr: process_open_fds{job="rouse"} / process_max_fds{job="rouse"} > 0.6
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Rouse at {{ $labels.instance }} is close to its limit on connections.
      description: Raise its limit on open files.
