# For "promtool test rules". Each rule fires for the node "bad", and none for "good".
rule_files: [../../../configs/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="sjnode", instance="bad"}', values: 0+0x130 }
      - { series: 'up{job="sjnode", instance="good"}', values: 1+0x130 }
      - { series: 'sjnode_alarms{instance="bad", kind="evidence"}', values: 1+0x130 }
      - { series: 'sjnode_alarms{instance="bad", kind="clock"}', values: 1+0x130 }
      - { series: 'sjnode_alarms{instance="good", kind="disk"}', values: 0+0x130 }
      - { series: 'sjnode_ready{instance="bad", for="reads"}', values: 0+0x130 }
      - { series: 'sjnode_ready{instance="good", for="writes"}', values: 0+0x130 }
      - { series: 'sjnode_http_requests_total{instance="bad", route="/", status="503"}', values: 0+10x130 }
      - { series: 'sjnode_http_requests_total{instance="bad", route="/", status="200"}', values: 0+100x130 }
      - { series: 'sjnode_http_requests_total{instance="good", route="/api/ready", status="503"}', values: 0+10x130 }
      - { series: 'sjnode_http_requests_total{instance="good", route="/", status="200"}', values: 0+1x130 }
      - { series: 'sjnode_queued_tasks{instance="bad", queue="files"}', values: 200+0x130 }
      - { series: 'sjnode_queued_tasks{instance="good", queue="files"}', values: 0+0x100 5000+0x30 }
      - { series: 'sjnode_member_file_differs{instance="bad", member="a"}', values: 1+0x130 }
      - { series: 'sjnode_member_file_differs{instance="good", member="a"}', values: 0+0x100 1+0x30 }
      - { series: 'sjnode_http_connections{instance="bad"}', values: 90+0x130 }
      - { series: 'sjnode_http_connections_limit{instance="bad"}', values: 100+0x130 }
      - { series: 'sjnode_http_connections{instance="good"}', values: 90+0x130 }
      - { series: 'sjnode_http_connections_limit{instance="good"}', values: 0+0x130 }
      - { series: 'sjnode_certificate_expiry_timestamp_seconds{instance="bad"}', values: 86400+0x130 }
      - { series: 'sjnode_certificate_expiry_timestamp_seconds{instance="good"}', values: 864000+0x130 }
      - { series: 'sjnode_alarm_delivery_failures_total{instance="bad", receiver="webhook"}', values: 0+1x130 }
      - { series: 'sjnode_alarm_delivery_failures_total{instance="good", receiver="webhook"}', values: 7+0x130 }
      - { series: 'sjnode_disk_free_bytes{instance="bad", store="state"}', values: 4000-1x130 }
      - { series: 'sjnode_disk_floor_bytes{instance="bad"}', values: 100+0x130 }
      - { series: 'sjnode_disk_free_bytes{instance="good", store="state"}', values: 9000-1x130 }
      - { series: 'sjnode_disk_floor_bytes{instance="good"}', values: 100+0x130 }
      - { series: 'sjnode_scrub_last_pass_timestamp_seconds{instance="bad"}', values: -3000000+0x130 }
      - { series: 'sjnode_scrub_last_pass_timestamp_seconds{instance="good"}', values: 0+0x130 }
      - { series: 'process_start_time_seconds{instance="good"}', values: -3000000+0x130 }
      - { series: 'sjnode_scrub_bytes_total{instance="good"}', values: 1+1x130 }
      - { series: 'process_start_time_seconds{instance="unfinished"}', values: -3000000+0x130 }
      - { series: 'sjnode_scrub_bytes_total{instance="unfinished"}', values: 1+1x130 }
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples: [{ labels: '{instance="bad"}', value: 12 }, { labels: '{instance="unfinished"}', value: 1 }]
