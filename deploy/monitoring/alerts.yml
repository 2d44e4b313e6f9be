# Critical alerts wake someone; warnings wait for working hours.
groups:
  - name: fanline
    rules:
      - alert: FanlineServiceDown
        expr: |
          max by (job) (up{job=~"fanline-(api|worker|scheduler)"}) == 0
          or absent(up{job="fanline-api"})
          or absent(up{job="fanline-worker"})
          or absent(up{job="fanline-scheduler"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.job }} process is running"
          runbook: docs/runbooks/FanlineServiceDown.md

      # The backlog duty needs nothing but Postgres. API errors would not show this outage,
      # because pods that are not ready get no requests.
      - alert: FanlinePostgresDown
        expr: |
          sum(rate(fanline_scheduler_passes_total{duty="backlog", result="error"}[2m])) > 0
          unless sum(rate(fanline_scheduler_passes_total{duty="backlog", result="ok"}[2m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No scheduler can read from Postgres"
          runbook: docs/runbooks/FanlinePostgresDown.md

      - alert: FanlineRedisDown
        expr: min(fanline_redis_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The timelines' Redis is out of reach, so reads use Postgres and deliveries wait"
          runbook: docs/runbooks/FanlineRedisDown.md

      - alert: FanlineAPIErrors
        expr: |
          sum(rate(fanline_http_requests_total{code=~"5.."}[5m]))
          / sum(rate(fanline_http_requests_total[5m])) > 0.02
          and sum(increase(fanline_http_requests_total{code=~"5.."}[5m])) > 10
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of API requests fail"
          runbook: docs/runbooks/FanlineAPIErrors.md

      - alert: FanlineReadsSlow
        expr: |
          histogram_quantile(0.99, sum by (le) (rate(fanline_home_read_seconds_bucket[5m]))) > 0.5
          and sum(rate(fanline_home_read_seconds_count[5m])) > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of home reads take more than half a second"
          runbook: docs/runbooks/FanlineReadsSlow.md

      # Reads merge what is pending, so lag hides no post. If it slows them, FanlineReadsSlow wakes someone.
      # Every scheduler reports the same gauges, hence max.
      - alert: FanlineDeliveryLate
        expr: |
          max by (queue) (fanline_oldest_pending_seconds{queue="fanout-small"}) > 30
          or max by (queue) (fanline_oldest_pending_seconds{queue="fanout-large"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A post on {{ $labels.queue }} has waited {{ $value | humanizeDuration }}, so reads cost more"
          runbook: docs/runbooks/FanlineDeliveryLate.md

      - alert: FanlineJobsFailing
        expr: |
          max by (queue) (fanline_failing_chunks) > 0
          unless on () min(fanline_redis_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.queue }} keep failing"
          runbook: docs/runbooks/FanlineJobsFailing.md

      # The average catches a standby that comes and goes.
      - alert: FanlineStandbyUnused
        expr: min by (standby) (avg_over_time(fanline_standby_usable[5m])) < 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The Postgres standby {{ $labels.standby }} is passed over, so other servers take its reads"
          runbook: docs/runbooks/FanlineStandbyUnused.md

      # Below the 90% that the scheduler sheds timelines down to, so shedding does not clear it.
      - alert: FanlineRedisFilling
        expr: max(fanline_redis_memory_fill_ratio) > 0.85
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The timelines' Redis is {{ $value | humanizePercentage }} full"
          runbook: docs/runbooks/FanlineRedisFilling.md

      # Quiet while Postgres is down. The memory duty fails when Redis is.
      - alert: FanlineDutyFailing
        expr: |
          sum by (duty) (rate(fanline_scheduler_passes_total{duty!="memory", result="error"}[5m])) > 0
          unless sum by (duty) (rate(fanline_scheduler_passes_total{result="ok"}[5m])) > 0
          and on () sum(rate(fanline_scheduler_passes_total{duty="backlog", result="ok"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The scheduler's {{ $labels.duty }} duty fails every time"
          runbook: docs/runbooks/FanlineDutyFailing.md
