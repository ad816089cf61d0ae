#!/bin/sh
# Follows Trunkline's hand-offs on one uplink, builds each with example-gateway.sh, and acknowledges it.
# It needs curl and jq, and keeps no state. It ends at the first error, so run it as a service that restarts.
#
# Usage: TRUNKLINE_API=URL TRUNKLINE_TOKEN=TOKEN example-follower.sh EDGE UPLINK LINK BASE
#
# LINK is this gateway's link to that uplink. A hand-off's VRF gets the number BASE + its VLAN.
set -eu
edge=$1
uplink=$2
link=$3
base=$4
build=${BUILD:-$(dirname "$0")/example-gateway.sh}

call() { # the path after /handoffs, and more of curl's options
  address=$TRUNKLINE_API/gateway/v1/handoffs$1
  shift
  # Other users of this machine could read a token on the command line.
  printf 'Authorization: Bearer %s' "$TRUNKLINE_TOKEN" | curl -fsS --max-time 60 -H @- "$@" "$address"
}

carry_out() { # one entry of the feed
  entry=$1
  query() { printf %s "$entry" | jq -er "$1"; }
  action=$(query 'if .removed then "remove" else "add" end')
  printf %s "$entry" | "$build" "$action" "$link" $((base + $(query .vlanId)))
  call "/$(query .connectionId):acknowledge" --data "$(query '{revision}')" >/dev/null
}

# After a removal is acknowledged, its VLAN may be another tenant's, so it is never carried out again.
own='.handoffs[]? | select(.edgeDeviceName == $edge and .uplink == $uplink and (.removed and .acknowledged | not))'
cursor=0
while :; do
  reply=$(call "?after=$cursor&timeout=30s")
  printf %s "$reply" | jq -c --arg edge "$edge" --arg uplink "$uplink" "$own" |
    while read -r entry; do carry_out "$entry"; done
  cursor=$(printf %s "$reply" | jq -er .cursor)
done
