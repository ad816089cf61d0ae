# yaml-language-server: $schema=config.schema.json
# Customers as a network that was built by hand may have them.
installation: example-carrier
inventory: example-carrier-inventory.yaml
folders:
  example-corp/production:
    trunks:
      breakout:
        device: ams-leaf-1
        ports: [Ethernet1/3]
        service_vlan: 100
        capacity: 25G
        circuit_id: EC-AMS-0042
        cross_connect_id: XC-20417
        contacts:
          - NOC, noc@example.com
      fast: {device: ams-mx-1, ports: [et-0/0/2], service_vlan: 101, capacity: 400G}
      resold: {device: ams-leaf-1, ports: [Ethernet53/1], service_vlan: 300, capacity: 750M}
      on-linux: {device: ams-linux-1, ports: [port1, port2], service_vlan: 100, capacity: 12G}
      frankfurt: {device: fra-asr-1, ports: [TenGigE0/0/0/0], service_vlan: 100, capacity: 10G}
    connections:
      # It has no tag and no BGP, and uses the customer's own public /30.
      legacy:
        trunk: breakout
        untagged: true
        handoff_vlan: 1000
        subnet: 192.0.2.0/30
        cloud_ip: 192.0.2.1
        peer_ip: 192.0.2.2
        bgp_disabled: true
        static_routes: [192.168.5.0/24]
      storage: &storage
        trunk: fast
        vlan: 10
        handoff_vlan: 1001
        bandwidth_limit_mbps: 2500
        subnet: 10.9.0.0/30
        cloud_ip: 10.9.0.1
        peer_ip: 10.9.0.2
        peer_asn: 65001
      storage-second: {<<: *storage, trunk: on-linux}
      storage-third: {<<: *storage, trunk: frankfurt}
    public_connections:
      vault:
        trunk: resold
        vlan: 50
        handoff_vlan: 1200
        subnet: 198.51.100.6/31
        cloud_ip: 198.51.100.6
        peer_ip: 198.51.100.7
        peer_asn: 65001
        services: [backup_vault]
        nat_addresses: [198.51.100.130]
    routing_instances:
      main:
        connections: [legacy, storage, storage-second, storage-third]
        networks:
          production: {zone-a: [10.128.0.0/24]}
...
