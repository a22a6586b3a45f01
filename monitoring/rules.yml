# Prometheus rules for Towpath's /metrics. docs/alerts.md says which group to load.
groups:
  # Towpath cannot report these itself.
  - name: towpath-itself
    rules:
      - alert: TowpathAbsent
        expr: absent(towpath_notifications_waiting)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Prometheus cannot scrape Towpath.
      - alert: TowpathWatcherQuiet
        expr: towpath_watcher_quiet_duties > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The watcher has stopped some of its work on {{ $labels.cluster }}.
      - alert: TowpathClusterUnreachable
        expr: towpath_cluster_reachable == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Towpath has not heard from {{ $labels.cluster }}.
      - alert: TowpathReadingStale
        expr: >-
          towpath_reading_age_seconds > 120
          and on (cluster) towpath_cluster_reachable == 1
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: The lag of {{ $labels.consumer }} is unknown, though its cluster answers.
      - alert: TowpathNotificationsStuck
        expr: towpath_notification_delay_seconds > 300
        labels: {severity: critical}
        annotations:
          summary: A notification has waited {{ $value | humanizeDuration }}. See Alerts, Channels.

  # For those who page through Alertmanager in place of channels. Towpath has already applied
  # hold-downs, pauses and silences, so these do not wait.
  - name: towpath-consumers
    rules:
      - alert: TowpathConsumerInTrouble
        expr: >-
          max by (cluster, consumer, team, kind, key)
          (towpath_alert_firing{consumer!="", state!="silenced", urgent="true"})
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.consumer }}: {{ $labels.kind }}"
      - alert: TowpathConsumerNeedsALook
        expr: >-
          max by (cluster, consumer, team, kind, key)
          (towpath_alert_firing{consumer!="", state!="silenced", urgent="false"})
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }}: {{ $labels.kind }}"
      - alert: TowpathLagNearsItsLimit
        expr: >-
          max by (cluster, consumer, team, topic) (towpath_lag_seconds unless towpath_lag_expected)
          > on (cluster, consumer) group_left ()
          max by (cluster, consumer) (towpath_lag_limit_seconds) / 2
        for: 15m
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $labels.consumer }} has stayed {{ $value | humanizeDuration }} behind on
            {{ $labels.topic }}, over half its limit.
