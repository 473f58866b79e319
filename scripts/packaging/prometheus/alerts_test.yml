# For 'promtool test rules'. In each test all is well for an hour, and then the fault begins.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="htcgrid", instance="a"}', values: 1+0x59 0+0x60}
    alert_rule_test:
      - {alertname: HtcgridGatewayDown, eval_time: 59m}
      - alertname: HtcgridGatewayDown
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical, job: htcgrid, instance: a}
            exp_annotations:
              summary: "The gateway a does not answer."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_database_up{instance="a"}', values: 1+0x59 0+0x60}
    alert_rule_test:
      - {alertname: HtcgridDatabaseDown, eval_time: 59m}
      - alertname: HtcgridDatabaseDown
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "The database does not answer the gateway a."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_role_copies{role="dispatcher"}', values: 2+0x59 0+0x60}
    alert_rule_test:
      - {alertname: HtcgridDispatcherDown, eval_time: 59m}
      - alertname: HtcgridDispatcherDown
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No dispatcher is working, so no task starts."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_role_copies{role="controller"}', values: 1+0x59 0+0x60}
    alert_rule_test:
      - {alertname: HtcgridControllerDown, eval_time: 59m}
      - alertname: HtcgridControllerDown
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No controller is working, so no partition is ordered or released."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_outage{cause="disk_full"}', values: 0+0x59 1+0x60}
    alert_rule_test:
      - {alertname: HtcgridDiskFull, eval_time: 59m}
      - alertname: HtcgridDiskFull
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The disk of the database or of the file store is full."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_store_free_bytes', values: 20+0x59 10+0x60}
      - {series: 'htcgrid_store_disk_bytes', values: 100+0x120}
    alert_rule_test:
      - {alertname: HtcgridStoreFilling, eval_time: 59m}
      - alertname: HtcgridStoreFilling
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Less than 15% of the file store's disk is free."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_site_problem{site="a"}', values: 0+0x59 1+0x60}
    alert_rule_test:
      - {alertname: HtcgridSiteFailing, eval_time: 59m}
      - alertname: HtcgridSiteFailing
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: "The site a gives no partitions. See 'htcgrid site list'."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_scheduler_errors_total{site="a"}', values: 3+0x59 3+2x60}
    alert_rule_test:
      - {alertname: HtcgridSchedulerErrors, eval_time: 59m}
      - alertname: HtcgridSchedulerErrors
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, site: a}
            exp_annotations:
              summary: "Commands keep failing at the site a."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_dispatch_delay_seconds_sum', values: 0+1x59 60+50x60}
      - {series: 'htcgrid_dispatch_delay_seconds_count', values: 0+20x120}
    alert_rule_test:
      - {alertname: HtcgridDispatchSlow, eval_time: 59m}
      - alertname: HtcgridDispatchSlow
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A dispatcher's round takes over a second. See the load of the database."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_attempts_total{outcome="launcher_lost"}', values: 0+1x59 60+10x60}
    alert_rule_test:
      - {alertname: HtcgridLaunchersLost, eval_time: 59m}
      - alertname: HtcgridLaunchersLost
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "Over 100 attempts have lost their launchers in an hour. See 'htcgrid partitions --all'."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_expiry_timestamp_seconds{kind="host_certificate"}', values: 1213200+0x120}
    alert_rule_test:
      - {alertname: HtcgridCertificateExpiring, eval_time: 59m}
      - alertname: HtcgridCertificateExpiring
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning, kind: host_certificate}
            exp_annotations:
              summary: "A host_certificate expires within 14 days. See 'htcgrid doctor'."
  - interval: 1m
    input_series:
      - {series: 'htcgrid_expiry_timestamp_seconds{kind="revocation_list"}', values: 90000+0x120}
    alert_rule_test:
      - {alertname: HtcgridRevocationListExpiring, eval_time: 59m}
      - alertname: HtcgridRevocationListExpiring
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "A revocation list expires within a day, and its CA's users will then be refused."
