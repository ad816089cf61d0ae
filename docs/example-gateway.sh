#!/bin/sh
# Builds or removes the gateway's side of one hand-off, on Linux with FRR and jq. It is safe to repeat.
#
# Usage: example-gateway.sh add|remove LINK NUMBER <handoff.json
#
# LINK leads to the hand-off's edge and uplink. NUMBER names the VRF and its routing table. Choose
# one above 255 for each hand-off, because two edges may use the same VLAN.
set -eu
action=$1
link=$2
number=$3
vrf=vrf$number
interface=handoff$number

handoff=$(cat)
query() { printf %s "$handoff" | jq -er "$1"; }
read -r vlan mtu asn router_id <<END
$(query '"\(.vlanId) \(.mtu) \(.asn) \(.ipv4Link.gatewayIp)"')
END

add_links() {
  [ -e "/sys/class/net/$vrf" ] || ip link add name "$vrf" up type vrf table "$number"
  [ -e "/sys/class/net/$interface" ] || ip link add link "$link" name "$interface" type vlan id "$vlan"
  ip link set dev "$interface" mtu "$mtu" master "$vrf" up
}

add_session() { # family, subnet, the edge's address, the gateway's address, beacon
  address=$4/${2#*/}
  options=
  [ "$1" = ipv4 ] || options=nodad
  # zebra may miss an address that is added right after its link.
  until vtysh -c "show interface $interface" | grep -qF " $address"; do
    ip address replace "$address" dev "$interface" $options
  done
  vtysh -c 'configure terminal' -c "router bgp $asn vrf $vrf
 bgp router-id $router_id
 no bgp default ipv4-unicast
 no bgp network import-check
 neighbor $3 remote-as $asn
 neighbor $3 bfd
 neighbor $3 timers connect 1
 address-family $1 unicast
  neighbor $3 activate
  network $5"
}

case $action in
  add)
    add_links
    for family in $(query '"ipv4", (select(.ipv6) | "ipv6")'); do
      # The shell splits the four values into arguments.
      add_session "$family" $(query ".${family}Link | .subnet, .edgeIp, .gatewayIp, .beacon")
    done
    ;;
  remove)
    [ -e "/sys/class/net/$vrf" ] || exit 0
    vtysh -c 'configure terminal' -c "no router bgp $asn vrf $vrf"
    ip link del dev "$interface"
    ip link del dev "$vrf"
    ;;
  *)
    echo "Usage: $0 add|remove LINK NUMBER <handoff.json" >&2
    exit 2
    ;;
esac
