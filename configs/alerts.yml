# Prometheus alert rules for nodes that are scraped under the job name "sjnode".
groups:
  - name: sjnode
    rules:
      - alert: SjnodeDown
        expr: up{job="sjnode"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer, so it can send no alarm of its own"

      - alert: SjnodeAlarm
        expr: sjnode_alarms{kind=~"evidence|stopped|quarantine|damage|disk"} > 0
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.instance }} has an alarm of kind {{ $labels.kind }}; run "sjnode alarms"'

      - alert: SjnodeWarning
        expr: sjnode_alarms{kind=~"lag|clock"} > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} has an alarm of kind {{ $labels.kind }}; run "sjnode alarms"'

      - alert: SjnodeNotReady
        expr: sjnode_ready{for="reads"} == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not fit for readers; /api/ready says why"

      - alert: SjnodeFailingRequests
        expr: >
          sum by (instance) (rate(sjnode_http_requests_total{status=~"5..", route!~"/api/(ready|health)"}[10m]))
          / sum by (instance) (rate(sjnode_http_requests_total{route!~"/api/(ready|health)"}[10m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails or sheds over 5% of its requests"

      - alert: SjnodeWorkIsStuck
        expr: min_over_time(sjnode_queued_tasks[1h]) > 100
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has had over 100 tasks in its {{ $labels.queue }} queue for an hour"

      - alert: SjnodeFederationFileDiffers
        expr: sjnode_member_file_differs == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.member }} and {{ $labels.instance }} hold different federation files"

      - alert: SjnodeConnectionsNearLimit
        expr: sjnode_http_connections > 0.8 * (sjnode_http_connections_limit > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} uses over 80% of limits.connections"

      - alert: SjnodeCertificateExpires
        expr: sjnode_certificate_expiry_timestamp_seconds - time() < 2 * 86400
        labels: { severity: critical }
        annotations:
          summary: 'The certificate of {{ $labels.instance }} has under two days left; renew it, and run "sjnode reload"'

      - alert: SjnodeAlarmsUndelivered
        expr: increase(sjnode_alarm_delivery_failures_total[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: 'The {{ $labels.receiver }} of {{ $labels.instance }} does not take its alarms; run "sjnode alarms --test"'

      - alert: SjnodeDiskWillFill
        expr: predict_linear(sjnode_disk_free_bytes[6h], 3 * 86400) < on (instance) group_left sjnode_disk_floor_bytes
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "At this rate, {{ $labels.store }} at {{ $labels.instance }} turns the node read-only within three days"

      - alert: SjnodeScrubIsLate
        expr: time() - (sjnode_scrub_last_pass_timestamp_seconds or (process_start_time_seconds and sjnode_scrub_bytes_total > 0)) > 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has not finished a scrub for 30 days; raise scrub.bytes_per_second"
