# A network of mixed vendors that uses every part of the inventory. Every device is simulated.
asn: 64086.59904
operator: Example Carrier B.V.
zones: [zone-a]
points_of_presence:
  - id: ams-1
    name: Amsterdam
    metro: Amsterdam
    address: 1 Example Street
    patch_panels:
      - {name: ODF-1, rack: R14, connector: LC, device: ams-leaf-1, ports: "Ethernet[1-4]/[1-4]", fibres_per_port: 2}
      - {name: ODF-2, rack: R14, connector: LC duplex, device: ams-leaf-1, ports: "Ethernet[49-52]/1"}
      - {name: ODF-3, rack: R15, connector: LC duplex, device: ams-mx-1, ports: "et-0/0/[2-3]"}
    clusters:
      # A router with two gateways, a switch in front of it, and fast ports of its own.
      - id: ams-1-a
        service_vlans: [100-199, 300]
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - name: ams-mx-1
            role: edge
            platform: junos
            model: MX304
            connect: sim
            uplinks: [ae1, ae2]
            uplink_speed: 800G
            ports:
              - {name: "et-0/0/[2-3]", transceiver: 400GBASE-LR4}
          - name: ams-leaf-1
            renamed_from: ams-switch-1
            role: access
            model: Arista DCS-7280SR
            connect: sim
            uplink: Port-Channel1
            uplink_speed: 400G
            edge: {device: ams-mx-1, interface: et-0/0/1}
            ports:
              - {name: "Ethernet[1-4]/[1-4]", transceiver: 25GBASE-SR}
              - {name: "Ethernet[49-54]/1", transceiver: 100GBASE-LR4}
      # A router with no switch.
      - id: ams-1-b
        service_vlans: 100-199
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - name: ams-linux-1
            role: edge
            model: linux
            connect: sim
            uplinks: [up0, up1]
            uplink_speed: 25G
            ports:
              - {name: "port[1-8]", transceiver: 10GBASE-LR}
  - id: fra-1
    name: Frankfurt
    address: 2 Example Street
    clusters:
      - id: fra-1-a
        service_vlans: 100-199
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - name: fra-asr-1
            role: edge
            model: Cisco ASR-9901
            connect: sim
            uplink: Bundle-Ether1
            ports:
              - {name: "TenGigE0/0/0/[0-3]", transceiver: 10GBASE-LR}
partners:
  - id: example-exchange
    name: Example Exchange
    joints:
      - {device: ams-leaf-1, ports: [Ethernet53/1, Ethernet54/1], lag_number: 20}
public_pools:
  peering: [198.51.100.0/26]
  nat: [198.51.100.128/26]
services:
  - {type: CLOUD_SERVICE_BACKUP_VAULT, prefixes: [203.0.113.0/25]}
...
