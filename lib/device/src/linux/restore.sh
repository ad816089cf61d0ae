# The router's own half of what it keeps for a reboot. It follows device.sh, and the agent adds `add_links` and `add_frr`.

remove_links() {
  # A VLAN goes with its parent, so some of these find nothing left to delete.
  ls /sys/class/net | sed -n 's/^tl-/link del dev &/p' | ip -force -batch - 2>/dev/null
}

# Someone may once have run `write memory`. What FRR has loaded from that file may be a former tenant's.
remove_from_frr() { # tries, the first words of stanzas
  stale=$(vtysh -c 'show running-config')
  tries=$1
  shift
  for stanza; do
    printf '%s\n' "$stale" | sed -n "s/^\($stanza tl-[^ ]*\).*/no \1/p" | uniq
  done | run_vtysh "$tries" || exit 72
}

# Half of the links would leave a tenant's port outside its VRF, so a failure removes them all.
add_all_links() {
  (add_links) && { [ -e /sys/class/net/tl-void ] || ! ls /sys/class/net | grep -q '^tl-'; } && return
  remove_links
  exit 72
}

restore_access() {
  # One port that has not come back must not keep the other tenants down. A switch's links have no addresses to expose.
  run_ip() { ip -force -batch - >&2 || :; }
  remove_links
  add_all_links
  note_configured
}

# FRR has just started, so no session is left that new links could disturb.
restore_edge() {
  show_frr >/dev/null
  remove_from_frr 1 'router bgp .* vrf' route-map 'ip prefix-list' 'ipv6 prefix-list'
  remove_links
  # FRR forgets these only once it has seen the kernel's go.
  remove_from_frr 25 interface
  remove_from_frr 25 vrf
  add_all_links
  (add_frr)
  status=$?
  # FRR keeps the other lines when it refuses one, and trying again would only reset their sessions.
  [ $status = 72 ] || note_configured
  exit $status
}

# It runs once for each boot and each start of FRR, unless an agent was first. So it never undoes a deploy.
restore() {
  lock
  ! is_configured || exit 0
  require_kernel
  "restore_$role"
}
