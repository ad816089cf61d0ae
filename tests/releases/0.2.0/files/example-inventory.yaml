# The network that `trunkline dev --demo` starts with. Every device is simulated.
asn: 4200000000
operator: Example Cloud
zones: [zone-a, zone-b]
points_of_presence:
  - id: ams-1
    name: Amsterdam
    address: 1 Example Street
    patch_panels:
      - {name: PP-1, rack: "Hall 1, R14", connector: LC duplex, device: ams-access-1, ports: "port[1-24]"}
      - {name: PP-1, rack: "Hall 1, R14", connector: LC duplex, device: ams-access-1, ports: "fast[1-4]", first_position: 25}
      - {name: PP-2, rack: "Hall 2, R3", connector: LC duplex, device: ams-access-2, ports: "port[1-24]"}
    clusters:
      - id: ams-1-a
        service_vlans: 100-999
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - {name: ams-edge-1, role: edge, model: linux, connect: sim, uplink: up0}
          - name: ams-access-1
            role: access
            model: linux
            connect: sim
            uplink: up0
            edge: {device: ams-edge-1, interface: down0}
            ports:
              - {name: "port[1-24]", transceiver: 10GBASE-LR}
              - {name: "fast[1-4]", transceiver: 100GBASE-LR4}
      - id: ams-1-b
        service_vlans: 100-999
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - {name: ams-edge-2, role: edge, model: linux, connect: sim, uplink: up0}
          - name: ams-access-2
            role: access
            model: linux
            connect: sim
            uplink: up0
            edge: {device: ams-edge-2, interface: down0}
            ports:
              - {name: "port[1-24]", transceiver: 10GBASE-LR}
              - {name: partner1, transceiver: 10GBASE-LR}
  - id: fra-1
    name: Frankfurt
    address: 2 Example Street
    patch_panels:
      - {name: PP-1, rack: R7, connector: LC duplex, device: fra-access-1, ports: "port[1-12]"}
      - {name: PP-2, rack: R7, connector: LC duplex, device: fra-access-1, ports: "slow[1-12]"}
    clusters:
      - id: fra-1-a
        service_vlans: 100-199, 300
        handoff_vlans: 1000-3999
        track_gateway: true
        devices:
          - {name: fra-edge-1, role: edge, model: linux, connect: sim, uplink: up0}
          - name: fra-access-1
            role: access
            model: linux
            connect: sim
            uplink: up0
            edge: {device: fra-edge-1, interface: down0}
            ports:
              - {name: "port[1-12]", transceiver: 10GBASE-LR}
              - {name: "slow[1-12]", transceiver: 1000BASE-LX}
partners:
  - id: example-carrier
    name: Example Carrier
    url: https://carrier.example
    joints:
      - {device: ams-access-2, port: partner1}
public_pools:
  peering: [198.51.100.0/26]
  nat: [198.51.100.128/26]
services:
  - {type: CLOUD_SERVICE_ALL_PUBLIC, prefixes: [203.0.113.0/24]}
  - {type: CLOUD_SERVICE_S3, prefixes: [203.0.113.0/28]}
...
