# Prometheus rules for the file that `seep watch --metrics` writes.
groups:
  - name: seep
    rules:
      - alert: MemoryLeak
        expr: seep_leak_bytes_per_second{verdict="growing"} * 86400 > 100e6
        for: 1h
        annotations:
          summary: "Over 100 MB a day leaks at {{ $labels.at }}"
      - alert: LeaksAreNotWatched
        expr: seep_complete == 0 or time() - seep_report_timestamp_seconds > 900
        for: 15m
        annotations:
          summary: "seep has stopped recording or watching {{ $labels.trace }}"
