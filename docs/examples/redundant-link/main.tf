# A link that survives the loss of a device or of a site. It has one private connection on each of
# your trunks, and one routing instance that joins them to a network.

terraform {
  # Write-only attributes came with Terraform 1.11 and OpenTofu 1.11.
  required_version = ">= 1.11"
  required_providers {
    trunkline = { source = "terraform.local/trunkline/trunkline" }
  }
}

variable "name" {
  description = "The routing instance's name. Each connection's name starts with it."
  type        = string
}

variable "folder_id" {
  type = string
}

variable "trunks" {
  description = "The names of two or more trunks in the folder, in different PoPs or in one diversity group."
  type        = set(string)
}

variable "network_id" {
  type = string
}

variable "prefixes" {
  description = "The network's prefixes that your routers are to learn, by zone."
  type        = map(list(string))
}

variable "asn" {
  description = "The ASN of your routers."
  type        = string
}

variable "bgp_key" {
  type      = string
  sensitive = true
  ephemeral = true
}

variable "bgp_key_version" {
  description = "Raise it to send a new bgp_key."
  type        = number
  default     = 1
}

data "trunkline_trunk_connection" "path" {
  for_each  = var.trunks
  folder_id = var.folder_id
  name      = each.key
}

# Trunkline allots each connection's VLAN and addresses.
resource "trunkline_private_connection" "path" {
  for_each            = data.trunkline_trunk_connection.path
  name                = "${var.name}-${each.key}"
  trunk_connection_id = each.value.id
  ipv4_peering = {
    peer_bgp_asn                = var.asn
    peer_bgp_md5_key_wo         = var.bgp_key
    peer_bgp_md5_key_wo_version = var.bgp_key_version
  }
}

resource "trunkline_routing_instance" "this" {
  folder_id = var.folder_id
  name      = var.name
  vpc_info = [{
    vpc_network_id = var.network_id
    az_infos       = [for zone, prefixes in var.prefixes : { manual_info = { az_id = zone, prefixes = prefixes } }]
  }]
}

resource "trunkline_routing_instance_attachment" "path" {
  for_each                  = var.trunks
  routing_instance_id       = trunkline_routing_instance.this.id
  cic_private_connection_id = trunkline_private_connection.path[each.key].id
}

data "trunkline_resiliency" "this" {
  routing_instance_id = trunkline_routing_instance.this.id
  depends_on          = [trunkline_routing_instance_attachment.path]
}

# A check only warns, so it cannot block the plan that repairs the link.
check "redundancy" {
  assert {
    condition     = contains(["DEVICE", "SITE", "MAXIMUM"], data.trunkline_resiliency.this.level)
    error_message = "One failure can cut this link. ${data.trunkline_resiliency.this.advice}"
  }
}

output "level" {
  value = data.trunkline_resiliency.this.level
}

output "connections" {
  description = "What each of your routers needs, by trunk."
  value = {
    for trunk, connection in trunkline_private_connection.path : trunk => {
      id        = connection.id
      vlan_id   = connection.vlan_id
      peer_ip   = connection.ipv4_peering.peer_ip
      cloud_ip  = connection.ipv4_peering.cloud_ip
      cloud_asn = connection.ipv4_peering.cloud_bgp_asn
    }
  }
}
