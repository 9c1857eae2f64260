groups:
  - name: slotscope-trends
    interval: 5m
    rules:
      - alert: PytestUtilizationFalling
        expr: |-
          quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_utilization_ratio[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)))
          < 0.85 * quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_utilization_ratio[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0)))
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_utilization_ratio[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)) >= 3
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_utilization_ratio[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0)) >= 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.suite }} on {{ $labels.branch }} uses less of its slots than usual"
          description: "The median of the last 6 hours is {{ $value | humanizePercentage }}. Look at idle time by cause."
      - alert: PytestUnderfillRising
        expr: |-
          quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_underfill_seconds[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)))
          > 2 * quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_underfill_seconds[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0))) + 10
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_underfill_seconds[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)) >= 3
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_underfill_seconds[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0)) >= 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.suite }} on {{ $labels.branch }} leaves slots idle while tests wait"
          description: "The median of the last 6 hours is {{ $value | humanizeDuration }}. A recent run's report names the cause."
      - alert: PytestDurationRising
        expr: |-
          quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_duration_seconds[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)))
          > 1.2 * quantile by (suite, branch) (0.5, (max by (suite, run_id, branch) (last_over_time(pytest_run_duration_seconds[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0))) + 5
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_duration_seconds[6h])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[6h])) > time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[6h])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[6h])) > 0)) >= 3
          and count by (suite, branch) (max by (suite, run_id, branch) (last_over_time(pytest_run_duration_seconds[7d])) and on (suite, run_id) (((max by (suite, run_id, branch) (last_over_time(pytest_run_finish_timestamp_seconds[7d])) <= time() - 21600 < time() + 3600) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_complete[7d])) == 1) and on (suite, run_id) max by (suite, run_id, branch) (last_over_time(pytest_run_active_slot_seconds[7d])) > 0)) >= 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.suite }} on {{ $labels.branch }} is slower than usual"
          description: "The median of the last 6 hours is {{ $value | humanizeDuration }}. Find the first slow run, and its commit, on the trends dashboard."
  - name: slotscope-server
    rules:
      - alert: PytestRunHung
        expr: |-
          pytest_live_last_event_age_seconds > 600
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "A run of {{ $labels.suite }} looks hung"
          description: "{{ $labels.log }} has had no event for {{ $value | humanizeDuration }}. slotscope report names the test."
      - alert: SlotscopeStoreFailing
        expr: |-
          increase(slotscope_store_errors_total[10m]) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "slotscope cannot store or read runs"
          description: "The log of {{ $labels.instance }} says why: a full disk, a deleted data folder or a damaged run."
      - alert: SlotscopeDown
        expr: |-
          up{job=~".*slotscope.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(slotscope_build_info[7d]))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "slotscope cannot be scraped"
          description: "{{ $labels.instance }} is down, wants a token, or is over the job's sample_limit. After a limit, lower --max-samples and run slotscope republish."
      - alert: SlotscopeBacklogStuck
        expr: |-
          slotscope_backlog_runs > 0 and slotscope_backlog_runs >= slotscope_backlog_runs offset 30m
        for: 35m
        labels:
          severity: warning
        annotations:
          summary: "Runs reach slotscope faster than they are scraped"
          description: "{{ $value }} runs wait at {{ $labels.instance }}. Scrape it more often, or raise --max-samples."
