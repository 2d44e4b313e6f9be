# promtool test rules deploy/monitoring/alerts_test.yml
# Samples are a minute apart. A check with no exp_alerts expects quiet.
rule_files: [alerts.yml]
tests:
  - name: the last worker goes; one API pod of two going is no alert
    interval: 1m
    input_series:
      - {series: 'up{job="fanline-api", instance="a"}', values: 1x30}
      - {series: 'up{job="fanline-api", instance="b"}', values: 0x30}
      - {series: 'up{job="fanline-scheduler"}', values: 1x30}
      - {series: 'up{job="fanline-worker"}', values: 1x9 0x9 1x10}
    alert_rule_test:
      - {alertname: FanlineServiceDown, eval_time: 11m}
      - alertname: FanlineServiceDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, job: fanline-worker}
            exp_annotations:
              summary: No fanline-worker process is running
              runbook: docs/runbooks/FanlineServiceDown.md
      - {alertname: FanlineServiceDown, eval_time: 21m}

  - name: a service scaled to zero has no targets at all
    interval: 1m
    input_series:
      - {series: 'up{job="fanline-api"}', values: 1x10}
      - {series: 'up{job="fanline-worker"}', values: 1x10}
    alert_rule_test:
      - alertname: FanlineServiceDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: fanline-scheduler}
            exp_annotations:
              summary: No fanline-scheduler process is running
              runbook: docs/runbooks/FanlineServiceDown.md

  - name: one scheduler fails from the start, and then the other
    interval: 1m
    input_series:
      - {series: 'fanline_scheduler_passes_total{duty="backlog", result="error", instance="a"}', values: 0+12x30}
      - {series: 'fanline_scheduler_passes_total{duty="backlog", result="ok", instance="b"}', values: 0+12x10 120x9 132+12x9}
    alert_rule_test:
      - {alertname: FanlinePostgresDown, eval_time: 10m}
      - alertname: FanlinePostgresDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No scheduler can read from Postgres
              runbook: docs/runbooks/FanlinePostgresDown.md
      - {alertname: FanlinePostgresDown, eval_time: 22m}

  - name: a failover is no alert, but one process cut off is
    interval: 1m
    input_series:
      - {series: 'fanline_redis_up{instance="a"}', values: 1x30}
      - {series: 'fanline_redis_up{instance="b"}', values: 1 1 0 1x6 0x9 1x10}
    alert_rule_test:
      - {alertname: FanlineRedisDown, eval_time: 2m}
      - alertname: FanlineRedisDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The timelines' Redis is out of reach, so reads use Postgres and deliveries wait
              runbook: docs/runbooks/FanlineRedisDown.md
      - {alertname: FanlineRedisDown, eval_time: 21m}

  - name: 1% of requests fail, and then 10%; refusals are not failures
    interval: 1m
    input_series:
      - {series: 'fanline_http_requests_total{code="200"}', values: 0+4000x40}
      - {series: 'fanline_http_requests_total{code="422"}', values: 0+500x40}
      - {series: 'fanline_http_requests_total{code="503"}', values: 0+45x20 1400+500x19}
    alert_rule_test:
      - {alertname: FanlineAPIErrors, eval_time: 20m}
      - alertname: FanlineAPIErrors
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: 10% of API requests fail
              runbook: docs/runbooks/FanlineAPIErrors.md

  - name: a stray failure on an idle system
    interval: 1m
    input_series:
      - {series: 'fanline_http_requests_total{code="200"}', values: 0+2x30}
      - {series: 'fanline_http_requests_total{code="503"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: FanlineAPIErrors, eval_time: 20m}

  - name: 0.5% of reads are slow, and then 5%
    interval: 1m
    input_series:
      - {series: 'fanline_home_read_seconds_bucket{le="0.256"}', values: 0+995x20 20850+950x19}
      - {series: 'fanline_home_read_seconds_bucket{le="0.512"}', values: 0+995x20 20850+950x19}
      - {series: 'fanline_home_read_seconds_bucket{le="+Inf"}', values: 0+1000x40}
      - {series: 'fanline_home_read_seconds_count', values: 0+1000x40}
    alert_rule_test:
      - {alertname: FanlineReadsSlow, eval_time: 20m}
      - alertname: FanlineReadsSlow
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Over 1% of home reads take more than half a second
              runbook: docs/runbooks/FanlineReadsSlow.md

  - name: a few slow reads on an idle system
    interval: 1m
    input_series:
      - {series: 'fanline_home_read_seconds_bucket{le="0.512"}', values: 0x30}
      - {series: 'fanline_home_read_seconds_bucket{le="+Inf"}', values: 0+2x30}
      - {series: 'fanline_home_read_seconds_count', values: 0+2x30}
    alert_rule_test:
      - {alertname: FanlineReadsSlow, eval_time: 25m}

  - name: each queue has its own limit, and replicas are not added up
    interval: 1m
    input_series:
      - {series: 'fanline_oldest_pending_seconds{queue="fanout-small", instance="a"}', values: 20x9 60x9 0x10}
      - {series: 'fanline_oldest_pending_seconds{queue="fanout-small", instance="b"}', values: 20x9 60x9 0x10}
      - {series: 'fanline_oldest_pending_seconds{queue="fanout-large"}', values: 200x19 600x10}
    alert_rule_test:
      - {alertname: FanlineDeliveryLate, eval_time: 9m}
      - alertname: FanlineDeliveryLate
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, queue: fanout-small}
            exp_annotations:
              summary: A post on fanout-small has waited 1m 0s, so reads cost more
              runbook: docs/runbooks/FanlineDeliveryLate.md
      - {alertname: FanlineDeliveryLate, eval_time: 21m}
      - alertname: FanlineDeliveryLate
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, queue: fanout-large}
            exp_annotations:
              summary: A post on fanout-large has waited 10m 0s, so reads cost more
              runbook: docs/runbooks/FanlineDeliveryLate.md

  - name: failures are expected while Redis is down, but not once it is back
    interval: 1m
    input_series:
      - {series: 'fanline_failing_chunks{queue="fanout-small"}', values: 3x19 0x10}
      - {series: 'fanline_redis_up', values: 0x9 1x20}
    alert_rule_test:
      - {alertname: FanlineJobsFailing, eval_time: 9m}
      - alertname: FanlineJobsFailing
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, queue: fanout-small}
            exp_annotations:
              summary: Jobs on fanout-small keep failing
              runbook: docs/runbooks/FanlineJobsFailing.md
      - {alertname: FanlineJobsFailing, eval_time: 21m}

  - name: one standby restarts, and another is mostly passed over by one pod until it is mended
    interval: 1m
    input_series:
      - {series: 'fanline_standby_usable{standby="one:5432", instance="a"}', values: 1x4 0x4 1x30}
      - {series: 'fanline_standby_usable{standby="two:5432", instance="a"}', values: 1x40}
      - {series: 'fanline_standby_usable{standby="two:5432", instance="b"}', values: 1x4 0x4 1 0x4 1 0x4 1 0x4 1x12}
    alert_rule_test:
      - {alertname: FanlineStandbyUnused, eval_time: 15m}
      - alertname: FanlineStandbyUnused
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, standby: "two:5432"}
            exp_annotations:
              summary: The Postgres standby two:5432 is passed over, so other servers take its reads
              runbook: docs/runbooks/FanlineStandbyUnused.md
      - {alertname: FanlineStandbyUnused, eval_time: 35m}

  - name: it keeps firing while the scheduler sheds
    interval: 1m
    input_series:
      - {series: 'fanline_redis_memory_fill_ratio{instance="a"}', values: 0.8x19 0.95x9 0.89x9}
      - {series: 'fanline_redis_memory_fill_ratio{instance="b"}', values: 0.8x19 0.95x9 0.89x9}
    alert_rule_test:
      - {alertname: FanlineRedisFilling, eval_time: 19m}
      - alertname: FanlineRedisFilling
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The timelines' Redis is 89% full
              runbook: docs/runbooks/FanlineRedisFilling.md

  - name: one duty always fails and one sometimes, until Postgres goes down
    interval: 1m
    input_series:
      - {series: 'fanline_scheduler_passes_total{duty="erasure", result="error"}', values: 0+12x40}
      - {series: 'fanline_scheduler_passes_total{duty="memory", result="error"}', values: 0+12x40}
      - {series: 'fanline_scheduler_passes_total{duty="tiers", result="error"}', values: 0+1x40}
      - {series: 'fanline_scheduler_passes_total{duty="tiers", result="ok"}', values: 0+11x20 220x19}
      - {series: 'fanline_scheduler_passes_total{duty="backlog", result="ok"}', values: 0+12x20 240x19}
    alert_rule_test:
      - {alertname: FanlineDutyFailing, eval_time: 5m}
      - alertname: FanlineDutyFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, duty: erasure}
            exp_annotations:
              summary: The scheduler's erasure duty fails every time
              runbook: docs/runbooks/FanlineDutyFailing.md
      - {alertname: FanlineDutyFailing, eval_time: 39m}
