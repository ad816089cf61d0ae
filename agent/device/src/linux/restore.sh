# The router's own half of what it keeps for a reboot. It follows device.sh, and the agent adds `add_links` and `add_frr`.

has_links() {
  for link in /sys/class/net/tl-*; do [ ! -e "$link" ] || return 0; done
  return 1
}

remove_links() {
  # A VLAN goes with its parent, so some of these find nothing left to delete.
  ls /sys/class/net | sed -n 's/^tl-/link del dev &/p' | ip -force -batch - 2>/dev/null
}

has_bgp() {
  vtysh -c 'show running-config' | grep -q '^router bgp .* vrf tl-'
}

# Someone may once have run `write memory`. What FRR has loaded from that file may be a former tenant's.
remove_frr() {
  stale=$(vtysh -c 'show running-config')
  for stanza in 'router bgp .* vrf' interface vrf route-map 'ip prefix-list' 'ipv6 prefix-list'; do
    printf '%s\n' "$stale" | sed -n "s/^\($stanza tl-[^ ]*\).*/no \1/p" | uniq
  done | run_vtysh 1
}

# Each half runs only on a router that has none of it. So it never undoes a deploy, and it may be run at any time.
restore() { # role
  lock
  require_kernel
  [ "$1" != edge ] || show_frr >/dev/null
  if ! has_links; then
    [ "$1" != edge ] || remove_frr || exit
    # Half of the links would keep the next try from running.
    (add_links) || {
      remove_links
      exit 1
    }
  fi
  [ "$1" != edge ] || has_bgp || add_frr
}
