# Run with `promtool test rules alerts.test.yml`. Each alert is quiet at first, and fires within the hour.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'trunkline_cluster_failing{cluster="a",instance="1"}', values: 1x60}
      - {series: 'trunkline_cluster_failing{cluster="a",instance="2"}', values: 1x60}
      - {series: 'trunkline_cluster_failing{cluster="b"}', values: 0x55 1x5}
    alert_rule_test:
      - {alertname: TrunklineVersionFailing, eval_time: 2m}
      - alertname: TrunklineVersionFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, severity: page}
            exp_annotations: {summary: "Deploys on a keep failing."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_agent_silence_seconds{cluster="a"}', values: 0+60x60}
      - {series: 'trunkline_agent_silence_seconds{cluster="b"}', values: 3x60}
    alert_rule_test:
      - {alertname: TrunklineAgentSilent, eval_time: 2m}
      - alertname: TrunklineAgentSilent
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, severity: page}
            exp_annotations: {summary: "No agent works on a."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_oldest_unfinished_operation_seconds', values: 0+60x60}
    alert_rule_test:
      - {alertname: TrunklineOperationOld, eval_time: 2m}
      - alertname: TrunklineOperationOld
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "An operation has been unfinished for over 30 minutes."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_oldest_limbo_seconds', values: 84600+60x60}
    alert_rule_test:
      - {alertname: TrunklineLimboOld, eval_time: 2m}
      - alertname: TrunklineLimboOld
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "A port, VLAN or address has been in Limbo for over a day."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_pool_values{kind="PORT",scope="a",state="FREE"}', values: 10x30 2x30}
      - {series: 'trunkline_pool_values{kind="PORT",scope="a",state="BUSY"}', values: 14x30 22x30}
      - {series: 'trunkline_pool_values{kind="PORT",scope="b",state="FREE",instance="1"}', values: 3x60}
      - {series: 'trunkline_pool_values{kind="PORT",scope="b",state="BUSY",instance="1"}', values: 21x60}
      - {series: 'trunkline_pool_values{kind="PORT",scope="b",state="BUSY",instance="2"}', values: 21x60}
      - {series: 'trunkline_pool_values{kind="NAT_ADDRESS",scope="none",state="FREE"}', values: 0x60}
    alert_rule_test:
      - {alertname: TrunklinePoolLow, eval_time: 2m}
      - alertname: TrunklinePoolLow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {kind: PORT, scope: a, severity: ticket}
            exp_annotations: {summary: "Under a tenth of the PORT pool of a is Free."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_drifted_devices{cluster="a"}', values: 0x30 1x30}
      - {series: 'trunkline_drift_repairs_total{cluster="b"}', values: 0x55 1x5}
      - {series: 'trunkline_drift_repairs_total{cluster="c"}', values: 0x20 1x40}
    alert_rule_test:
      - {alertname: TrunklineDrift, eval_time: 2m}
      - alertname: TrunklineDrift
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, severity: ticket}
            exp_annotations: {summary: "Devices of a were edited by hand."}
          - exp_labels: {cluster: b, severity: ticket}
            exp_annotations: {summary: "Devices of b were edited by hand."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_unsafe_devices{cluster="a"}', values: 0x30 1x30}
      - {series: 'trunkline_unsafe_devices{cluster="b"}', values: 0x60}
    alert_rule_test:
      - {alertname: TrunklineDeviceUnsafe, eval_time: 2m}
      - alertname: TrunklineDeviceUnsafe
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, severity: page}
            exp_annotations: {summary: "A device of a has a setting that would expose tenants."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_resiliency_level{folder_id="f",resource_id="fell"}', values: 3x60}
      - {series: 'trunkline_resiliency_current_level{folder_id="f",resource_id="fell"}', values: 3x30 1x30}
      - {series: 'trunkline_resiliency_level{folder_id="f",resource_id="whole"}', values: 2x60}
      - {series: 'trunkline_resiliency_current_level{folder_id="f",resource_id="whole"}', values: 2x60}
    alert_rule_test:
      - {alertname: TrunklineResiliencyLow, eval_time: 40m}
      - alertname: TrunklineResiliencyLow
        eval_time: 60m
        exp_alerts:
          - exp_labels: {folder_id: f, resource_id: fell, severity: ticket}
            exp_annotations: {summary: "fell survives fewer failures than its paths should."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_connection_bgp_up{folder_id="f",resource_id="fell",instance="1"}', values: 1x30 stale}
      - {series: 'trunkline_connection_bgp_up{folder_id="f",resource_id="fell",instance="2"}', values: _x31 0x29}
      - {series: 'trunkline_connection_bgp_up{folder_id="f",resource_id="never-up"}', values: 0x60}
      - {series: 'trunkline_connection_bgp_up{folder_id="f",resource_id="up"}', values: 1x60}
    alert_rule_test:
      - {alertname: TrunklineBgpDown, eval_time: 2m}
      - alertname: TrunklineBgpDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {folder_id: f, resource_id: fell, severity: ticket}
            exp_annotations: {summary: "The BGP session of fell has gone down."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_monapp_device_up{device="a",instance="1"}', values: 0x60}
      - {series: 'trunkline_monapp_device_up{device="b",instance="1"}', values: 0x60}
      - {series: 'trunkline_monapp_device_up{device="b",instance="2"}', values: 1x60}
    alert_rule_test:
      - {alertname: TrunklineDeviceUnread, eval_time: 2m}
      - alertname: TrunklineDeviceUnread
        eval_time: 60m
        exp_alerts:
          - exp_labels: {device: a, severity: ticket}
            exp_annotations: {summary: "No monapp can read a."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_usage_records_unsent', values: 40x60}
      - {series: 'trunkline_metering_lag_seconds', values: 60+60x60}
    alert_rule_test:
      - {alertname: TrunklineBillingBehind, eval_time: 2m}
      - alertname: TrunklineBillingBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "Usage is not reaching the billing system."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_file_difference{cluster="a",resource="connection x/y/z",field="vlan",instance="1"}', values: 1x60}
      - {series: 'trunkline_file_difference{cluster="a",resource="connection x/y/z",field="vlan",instance="2"}', values: 1x60}
      - {series: 'trunkline_file_difference{cluster="a",resource="trunk x/y/new",field="exists"}', values: _x58 1x2}
    alert_rule_test:
      - {alertname: TrunklineFileDiffers, eval_time: 2m}
      - alertname: TrunklineFileDiffers
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, resource: connection x/y/z, field: vlan, severity: ticket}
            exp_annotations: {summary: "On a, the API and the config file differ in vlan of connection x/y/z."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_agent_file_valid{instance="a"}', values: 0x60}
      - {series: 'trunkline_agent_file_deployed{instance="b",cluster="x"}', values: 0x60}
      - {series: 'trunkline_agent_file_deployed{instance="b",cluster="y"}', values: 1x60}
      - {series: 'trunkline_agent_file_pushed{instance="c"}', values: 0x60}
      - {series: 'trunkline_agent_file_pushed{instance="d"}', values: 1x55 0x5}
    alert_rule_test:
      - {alertname: TrunklineFileStuck, eval_time: 2m}
      - alertname: TrunklineFileStuck
        eval_time: 60m
        exp_alerts:
          - exp_labels: {instance: a, severity: ticket}
            exp_annotations: {summary: "The config file of the agent at a is not reaching the devices or the API."}
          - exp_labels: {instance: b, severity: ticket}
            exp_annotations: {summary: "The config file of the agent at b is not reaching the devices or the API."}
          - exp_labels: {instance: c, severity: ticket}
            exp_annotations: {summary: "The config file of the agent at c is not reaching the devices or the API."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_device_behind{cluster="a",device="dead"}', values: 1x60}
      - {series: 'trunkline_device_behind{cluster="a",device="picky",refusal="no such command"}', values: 1x60}
    alert_rule_test:
      - {alertname: TrunklineDeviceBehind, eval_time: 2m}
      - alertname: TrunklineDeviceBehind
        eval_time: 60m
        exp_alerts:
          - exp_labels: {cluster: a, device: dead, severity: page}
            exp_annotations: {summary: "Deploys on a skip dead, which does not answer."}
          - exp_labels: {cluster: a, device: picky, refusal: no such command, severity: page}
            exp_annotations: {summary: "Deploys on a skip picky, which refuses its config: no such command"}

  - interval: 1m
    input_series:
      - {series: 'up{job="trunkline",instance="1"}', values: 0x60}
      - {series: 'up{job="trunkline",instance="2"}', values: 1x60}
      - {series: 'up{job="trunkline-agent",instance="1"}', values: 1x5 0x55}
      - {series: 'up{job="trunkline-monapp",instance="1"}', values: 1x5}
    alert_rule_test:
      - {alertname: TrunklineProgramGone, eval_time: 2m}
      - alertname: TrunklineProgramGone
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: trunkline-agent, severity: page}
            exp_annotations: {summary: "No process of the job trunkline-agent answers."}
          - exp_labels: {job: trunkline-monapp, severity: page}
            exp_annotations: {summary: "No process of the job trunkline-monapp answers."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_postgres_up{instance="1"}', values: 0x60}
      - {series: 'trunkline_postgres_up{instance="2"}', values: 1x30 0x30}
      - {series: 'trunkline_redis_up{instance="1"}', values: 0x60}
      - {series: 'trunkline_redis_up{instance="2"}', values: 1x30 0x30}
    alert_rule_test:
      - {alertname: TrunklinePostgresDown, eval_time: 20m}
      - {alertname: TrunklineRedisDown, eval_time: 20m}
      - alertname: TrunklinePostgresDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "No server reaches a Postgres that takes writes."}
      - alertname: TrunklineRedisDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: "No server can use Redis, so operations run more slowly."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_postgres_full{instance="1"}', values: 0x60}
      - {series: 'trunkline_postgres_full{instance="2"}', values: 0x30 1x30}
      - {series: 'trunkline_connection_gateway_up{folder_id="f",resource_id="lost"}', values: 1x30 0x30}
      - {series: 'trunkline_connection_gateway_up{folder_id="f",resource_id="never-built"}', values: 0x60}
    alert_rule_test:
      - {alertname: TrunklinePostgresFull, eval_time: 20m}
      - {alertname: TrunklineGatewayDown, eval_time: 20m}
      - alertname: TrunklinePostgresFull
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: "Postgres has no room on its disk, so orders fail."}
      - alertname: TrunklineGatewayDown
        eval_time: 60m
        exp_alerts:
          - exp_labels: {folder_id: f, resource_id: lost, severity: page}
            exp_annotations: {summary: "The edge of lost has lost the cloud's gateway."}

  - interval: 1m
    input_series:
      - {series: 'trunkline_ports_run_out_seconds{pop="a",transceiver="10GBASE-LR"}', values: 9e6x30 2e6x30}
      - {series: 'trunkline_uplink_sold_ratio{device="full"}', values: 1x60}
      - {series: 'trunkline_uplink_sold_ratio{device="over"}', values: 0.9x30 1.1x30}
      - {series: 'trunkline_connection_gateways_up{folder_id="f",resource_id="lost"}', values: 2x30 1x30}
      - {series: 'trunkline_connection_gateways_up{folder_id="f",resource_id="half-built"}', values: 1x60}
    alert_rule_test:
      - {alertname: TrunklinePortsRunningOut, eval_time: 20m}
      - {alertname: TrunklineUplinkOversold, eval_time: 20m}
      - {alertname: TrunklineOneGatewayLeft, eval_time: 20m}
      - alertname: TrunklinePortsRunningOut
        eval_time: 60m
        exp_alerts:
          - exp_labels: {pop: a, transceiver: 10GBASE-LR, severity: ticket}
            exp_annotations: {summary: "The 10GBASE-LR ports of a run out within 30 days."}
      - alertname: TrunklineUplinkOversold
        eval_time: 60m
        exp_alerts:
          - exp_labels: {device: over, severity: ticket}
            exp_annotations: {summary: "More is sold through over than its uplink carries."}
      - alertname: TrunklineOneGatewayLeft
        eval_time: 60m
        exp_alerts:
          - exp_labels: {folder_id: f, resource_id: lost, severity: ticket}
            exp_annotations: {summary: "The edge of lost has lost one of its two gateways."}
