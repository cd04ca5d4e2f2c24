rule_files: [../../../examples/production/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: seep_leak_bytes_per_second{verdict="growing", at="fast.py:1"}
        values: 2000x90
      - series: seep_leak_bytes_per_second{verdict="growing", at="slow.py:1"}
        values: 1000x90
      - series: seep_leak_bytes_per_second{verdict="inconclusive", at="unsure.py:1"}
        values: 2000x90
      - series: seep_report_timestamp_seconds{trace="/fresh"}
        values: 0+60x90
      - series: seep_report_timestamp_seconds{trace="/stale"}
        values: 0x90
    alert_rule_test:
      - eval_time: 80m
        alertname: MemoryLeak
        exp_alerts:
          - exp_labels: {verdict: growing, at: "fast.py:1"}
            exp_annotations: {summary: "Over 100 MB a day leaks at fast.py:1"}
      - eval_time: 80m
        alertname: LeaksAreNotWatched
        exp_alerts:
          - exp_labels: {trace: /stale}
            exp_annotations: {summary: "seep has stopped recording or watching /stale"}
