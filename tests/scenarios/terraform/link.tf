# A whole link. Its values are spelled otherwise than the API spells them, and it writes out
# defaults that the API leaves out.

resource "trunkline_trunk_connection" "main" {
  folder_id                = var.folder
  name                     = "main"
  point_of_presence_id     = "fra-1"
  capacity                 = "CAPACITY_1000_MBPS"
  single_port_direct_joint = { transceiver_type = "10gbase-lr" }
  deletion_protection      = false
  records                  = { contacts = [" NOC, noc@example.com "] }
}

resource "trunkline_private_connection" "office" {
  name                = "office"
  description         = ""
  labels              = {}
  trunk_connection_id = trunkline_trunk_connection.main.id
  vlan_id             = "100"
  mtu                 = 8910
  ipv4_peering = {
    peering_subnet = "10.9.0.0/30"
    cloud_ip       = "10.9.0.1"
    peer_ip        = "10.9.0.2"
    peer_bgp_asn   = "64086.59905"
  }
  ipv6_peering = {
    peering_subnet = "FD00:0:0:9:0:0:0:0/126"
    cloud_ip       = "FD00:0:0:9::0001"
    peer_ip        = "fd00:0000:0000:0009::2"
  }
  ipv4_static_routes = [{ prefix = "192.168.9.0/24" }, { prefix = "192.168.1.0/24" }]
  bgp_options        = { standby = false, prefix_limit = 500, bfd = { interval_ms = 300 } }
}

resource "trunkline_public_connection" "storage" {
  name                         = "storage"
  trunk_connection_id          = trunkline_trunk_connection.main.id
  ipv4_peering                 = { peer_bgp_asn = 65001 }
  ipv4_allowed_service_types   = ["s3"]
  ipv4_peer_announced_prefixes = ["192.0.2.0/24"]
  ipv4_nat_address_count       = 1
}

resource "trunkline_network" "main" {
  folder_id   = var.folder
  name        = "main"
  external_id = " vpc-17"
}

resource "trunkline_subnet" "main" {
  folder_id      = var.folder
  name           = "main"
  network_id     = trunkline_network.main.id
  zone_id        = "zone-a"
  v4_cidr_blocks = ["10.128.1.0/24", "10.128.0.0/24"]
}

resource "trunkline_routing_instance" "main" {
  folder_id = var.folder
  name      = "main"
  vpc_info = [{
    vpc_network_id = trunkline_network.main.id
    az_infos       = [{ manual_info = { az_id = "zone-a", prefixes = ["FD00:0:0:80::/64", "10.128.0.0/24"] } }]
  }]
}

resource "trunkline_routing_instance_attachment" "office" {
  routing_instance_id       = trunkline_routing_instance.main.id
  cic_private_connection_id = trunkline_private_connection.office.id
}
