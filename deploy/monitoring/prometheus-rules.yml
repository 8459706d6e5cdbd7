# Alert rules for Prometheus. List this file under rule_files, and scrape each cluster's brokers
# as one job. docs/monitoring.md says what each metric means.
groups:
  - name: rookery
    rules:
      - alert: RookeryPartitionsOffline
        expr: max by (job) (rookery_offline_partitions) > 0
        for: 10s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have no leader"
          description: Start the brokers that /rookery/alerts names. Nothing is read or written until then.

      - alert: RookeryBelowMinISR
        expr: sum by (job) (rookery_under_min_isr_partitions) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions have too few replicas in sync"
          description: They refuse writes with acks=all, and consumers see no new records.

      # Two can be seen for a moment, since brokers are not scraped at the same instant.
      - alert: RookeryNotOneController
        expr: sum by (job) (rookery_active_controller) != 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} brokers say that they are the controller"
          description: With none, no leader is elected. Look at ZooKeeper first.

      - alert: RookeryZooKeeperAway
        expr: rookery_zookeeper_connected == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach ZooKeeper"
          description: It serves on, but no leader or ISR can change.

      - alert: RookeryLogDirectoryLost
        expr: rookery_log_dir_online == 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.dir }} has failed on {{ $labels.instance }}"
          description: Mend or replace the disk, and restart the broker.

      - alert: RookeryLogDirectoryFull
        expr: max by (job) (rookery_alerts{kind="directory-full"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A log directory takes no more records
          description: Make room in the directory that /rookery/alerts names.

      - alert: RookeryUncleanElection
        expr: max by (job) (rookery_alerts{kind="unclean-election"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A replica that was out of sync has been made leader
          description: Committed records may be lost. The controller's log names each partition.

      # It needs no surviving broker, unlike the next.
      - alert: RookeryBrokerUnreachable
        expr: up == 0 and on (job, instance) last_over_time(rookery_start_time_seconds[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: The broker is down, or its http.listener is out of reach.

      - alert: RookeryBrokerLost
        expr: max by (job) (rookery_alerts{kind="broker-lost"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} brokers are down"
          description: Start them, or move their replicas to other brokers.

      - alert: RookeryUnderReplicated
        expr: sum by (job) (rookery_under_replicated_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions have a replica out of sync"
          description: A broker is down, or cannot keep up.

      - alert: RookeryISRFlapping
        expr: sum by (job, instance) (changes(rookery_isr_shrinks_total[30m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Followers keep dropping out of the ISRs of {{ $labels.instance }}"
          description: Look for a slow disk or network on the followers that its log names.

      - alert: RookeryDiskFilling
        expr: rookery_log_dir_free_bytes / rookery_log_dir_size_bytes < 0.15
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} free"
          description: Shorten retention, move partitions or add room.

      - alert: RookeryNeedsAttention
        expr: max by (job, kind) (rookery_alerts{kind=~"log-damaged|stuck-transaction|rejected-edit"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The cluster reports {{ $labels.kind }}"
          description: The status page and /rookery/alerts have the details.

      - alert: RookeryGroupFallingBehind
        expr: >-
          max by (job, group, topic) (rookery_group_lag_records) > 10000
          and max by (job, group, topic) (deriv(rookery_group_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} records behind in {{ $labels.topic }}"
          description: Its lag has been growing for a quarter of an hour.

      - alert: RookeryDescriptorsRunningOut
        expr: rookery_open_files / rookery_max_open_files > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its file descriptors"
          description: Raise the limit, or find the clients that hold the connections.
