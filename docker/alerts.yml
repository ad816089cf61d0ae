# docs/repair/alerts.md says what to do about each alert. Every server reports the same gauges for
# the installation, so the rules aggregate them to raise each alert only once.
groups:
  - name: trunkline
    rules:
      - alert: TrunklineVersionFailing
        expr: max by (cluster) (trunkline_cluster_failing) == 1
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "Deploys on {{ $labels.cluster }} keep failing."

      - alert: TrunklineAgentSilent
        expr: min by (cluster) (trunkline_agent_silence_seconds) > 120
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "No agent works on {{ $labels.cluster }}."

      - alert: TrunklineOperationOld
        expr: max(trunkline_oldest_unfinished_operation_seconds) > 1800
        labels: {severity: ticket}
        annotations:
          summary: "An operation has been unfinished for over 30 minutes."

      - alert: TrunklineLimboOld
        expr: max(trunkline_oldest_limbo_seconds) > 86400
        labels: {severity: ticket}
        annotations:
          summary: "A port, VLAN or address has been in Limbo for over a day."

      - alert: TrunklinePoolLow
        expr: >-
          max by (kind, scope) (trunkline_pool_values{state="FREE"})
          < 0.1 * sum by (kind, scope) (max by (kind, scope, state) (trunkline_pool_values))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "Under a tenth of the {{ $labels.kind }} pool of {{ $labels.scope }} is Free."

      - alert: TrunklinePortsRunningOut
        expr: max by (pop, transceiver) (trunkline_ports_run_out_seconds) < 30 * 86400
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "The {{ $labels.transceiver }} ports of {{ $labels.pop }} run out within 30 days."

      - alert: TrunklineUplinkOversold
        expr: max by (device) (trunkline_uplink_sold_ratio) > 1
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "More is sold through {{ $labels.device }} than its uplink carries."

      - alert: TrunklineDrift
        expr: >-
          max by (cluster) (trunkline_drifted_devices) > 0
          or sum by (cluster) (increase(trunkline_drift_repairs_total[15m])) > 0
        labels: {severity: ticket}
        annotations:
          summary: "Devices of {{ $labels.cluster }} were edited by hand."

      - alert: TrunklineDeviceUnsafe
        expr: max by (cluster) (trunkline_unsafe_devices) > 0
        labels: {severity: page}
        annotations:
          summary: "A device of {{ $labels.cluster }} has a setting that would expose tenants."

      - alert: TrunklineBgpDown
        expr: >-
          max by (folder_id, resource_id) (trunkline_connection_bgp_up) == 0
          and max by (folder_id, resource_id) (max_over_time(trunkline_connection_bgp_up[1d])) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The BGP session of {{ $labels.resource_id }} has gone down."

      - alert: TrunklineGatewayDown
        expr: >-
          max by (folder_id, resource_id) (trunkline_connection_gateway_up) == 0
          and max by (folder_id, resource_id) (max_over_time(trunkline_connection_gateway_up[1d])) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "The edge of {{ $labels.resource_id }} has lost the cloud's gateway."

      - alert: TrunklineOneGatewayLeft
        expr: >-
          max by (folder_id, resource_id) (trunkline_connection_gateways_up) == 1
          and max by (folder_id, resource_id) (max_over_time(trunkline_connection_gateways_up[1d])) == 2
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The edge of {{ $labels.resource_id }} has lost one of its two gateways."

      - alert: TrunklineResiliencyLow
        expr: >-
          max by (folder_id, resource_id) (trunkline_resiliency_current_level)
          < max by (folder_id, resource_id) (trunkline_resiliency_level)
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.resource_id }} survives fewer failures than its paths should."

      - alert: TrunklineDeviceUnread
        expr: max by (device) (trunkline_monapp_device_up) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "No monapp can read {{ $labels.device }}."

      - alert: TrunklineBillingBehind
        expr: max(trunkline_metering_lag_seconds) > 7200 or max(trunkline_usage_records_unsent) > 0
        for: 55m
        labels: {severity: ticket}
        annotations:
          summary: "Usage is not reaching the billing system."

      - alert: TrunklineFileDiffers
        expr: max by (cluster, resource, field) (trunkline_file_difference) == 1
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "On {{ $labels.cluster }}, the API and the config file differ in {{ $labels.field }} of {{ $labels.resource }}."

      - alert: TrunklineFileStuck
        expr: >-
          min by (instance) (trunkline_agent_file_valid) == 0
          or min by (instance) (trunkline_agent_file_deployed) == 0
          or min by (instance) (trunkline_agent_file_pushed) == 0
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "The config file of the agent at {{ $labels.instance }} is not reaching the devices or the API."

      - alert: TrunklineDeviceBehind
        expr: max by (cluster, device, refusal) (trunkline_device_behind) == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: >-
            Deploys on {{ $labels.cluster }} skip {{ $labels.device }}, which
            {{ if $labels.refusal }}refuses its config: {{ $labels.refusal }}{{ else }}does not answer.{{ end }}

      - alert: TrunklineProgramGone
        expr: >-
          label_replace(absent(up{job="trunkline"} == 1), "job", "trunkline", "", "")
          or label_replace(absent(up{job="trunkline-agent"} == 1), "job", "trunkline-agent", "", "")
          or label_replace(absent(up{job="trunkline-monapp"} == 1), "job", "trunkline-monapp", "", "")
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "No process of the job {{ $labels.job }} answers."

      - alert: TrunklinePostgresDown
        expr: max(trunkline_postgres_up) == 0
        for: 3m
        labels: {severity: page}
        annotations:
          summary: "No server reaches a Postgres that takes writes."

      - alert: TrunklinePostgresFull
        expr: max(trunkline_postgres_full) == 1
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "Postgres has no room on its disk, so orders fail."

      - alert: TrunklineRedisDown
        expr: max(avg_over_time(trunkline_redis_up[5m])) < 0.5
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "No server can use Redis, so operations run more slowly."
