# yaml-language-server: $schema=config.schema.json
installation: example-net
inventory: example-inventory.yaml
folders:
  example-corp/production:
    trunks:
      amsterdam:
        device: ams-access-1
        ports: [port1]
        service_vlan: 100
        capacity: 10G
        created_at: 2021-03-01
        activated_at: 2021-04-15
      frankfurt:
        device: fra-access-1
        ports: [port3, port4]
        service_vlan: 300
        capacity: 20 Gbps
    connections:
      office: &office
        trunk: amsterdam
        vlan: 10
        handoff_vlan: 1000
        subnet: 10.9.0.0/30
        cloud_ip: 10.9.0.1
        peer_ip: 10.9.0.2
        peer_asn: 65001
        key: example-key    # or key_env: OFFICE_KEY, or key_file: keys/office
        static_routes: [192.168.5.0/24]
      office-backup:
        <<: *office
        trunk: frankfurt
        ipv6_subnet: 2001:db8:9::/126
        ipv6_cloud_ip: 2001:db8:9::1
        ipv6_peer_ip: 2001:db8:9::2
    routing_instances:
      main:
        connections: [office, office-backup]
        networks:
          production:
            zone-a: [10.128.0.0/24]
            zone-b: [10.129.0.0/24, "2001:db8:c::/48"]
  example-shop/default:
    trunks:
      resold:
        device: ams-access-2
        ports: [partner1]
        service_vlan: 120
        capacity: 500M
        description: Through Example Carrier
    public_connections:
      storage:
        trunk: resold
        vlan: 50
        handoff_vlan: 1200
        subnet: 198.51.100.6/31
        cloud_ip: 198.51.100.6
        peer_ip: 198.51.100.7
        peer_asn: 64086.59905
        services: [s3]
        peer_prefixes: [192.0.2.0/24]
        nat_addresses: [198.51.100.130]
...
