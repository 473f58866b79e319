# Alert rules for a site's gateways, which Prometheus must scrape under the job name htcgrid.
# All gateways of a site report the same figures, so most rules merge them into one alert.
groups:
  - name: htcgrid
    rules:
      - alert: HtcgridGatewayDown
        expr: up{job="htcgrid"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The gateway {{ $labels.instance }} does not answer."
      - alert: HtcgridDatabaseDown
        expr: htcgrid_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The database does not answer the gateway {{ $labels.instance }}."
      - alert: HtcgridDispatcherDown
        expr: max(htcgrid_role_copies{role="dispatcher"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No dispatcher is working, so no task starts."
      - alert: HtcgridControllerDown
        expr: max(htcgrid_role_copies{role="controller"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No controller is working, so no partition is ordered or released."
      - alert: HtcgridDiskFull
        expr: max(htcgrid_outage{cause="disk_full"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The disk of the database or of the file store is full."
      - alert: HtcgridStoreFilling
        expr: min(htcgrid_store_free_bytes / htcgrid_store_disk_bytes) < 0.15
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Less than 15% of the file store's disk is free."
      - alert: HtcgridSiteFailing
        expr: max by (site) (htcgrid_site_problem) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The site {{ $labels.site }} gives no partitions. See 'htcgrid site list'."
      - alert: HtcgridSchedulerErrors
        expr: max by (site) (increase(htcgrid_scheduler_errors_total[15m])) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Commands keep failing at the site {{ $labels.site }}."
      - alert: HtcgridDispatchSlow
        expr: max(rate(htcgrid_dispatch_delay_seconds_sum[5m]) / rate(htcgrid_dispatch_delay_seconds_count[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A dispatcher's round takes over a second. See the load of the database."
      - alert: HtcgridLaunchersLost
        expr: max(increase(htcgrid_attempts_total{outcome="launcher_lost"}[1h])) > 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 100 attempts have lost their launchers in an hour. See 'htcgrid partitions --all'."
      - alert: HtcgridCertificateExpiring
        expr: min by (kind) (htcgrid_expiry_timestamp_seconds{kind!="revocation_list"}) - time() < 14 * 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} expires within 14 days. See 'htcgrid doctor'."
      - alert: HtcgridRevocationListExpiring
        expr: min(htcgrid_expiry_timestamp_seconds{kind="revocation_list"}) - time() < 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A revocation list expires within a day, and its CA's users will then be refused."
