# The fixed part of the script that restores a router's config after a reboot. The agent puts
# device.sh before this text, and the functions `add_links` and `add_frr` after it.

remove_links() {
  # Deleting a link also deletes its VLANs, so some of these commands find nothing to delete.
  ls /sys/class/net | sed -n 's/^tl-/link del dev &/p' | ip -force -batch - 2>/dev/null
}

# Removes Trunkline's stanzas from FRR. If someone has run `write memory`, FRR has loaded that saved
# config, which may belong to a former tenant.
remove_from_frr() { # tries, the first words of stanzas
  stale=$(vtysh -c 'show running-config')
  tries=$1
  shift
  for stanza; do
    printf '%s\n' "$stale" | sed -n "s/^\($stanza tl-[^ ]*\).*/no \1/p" | uniq
  done | run_vtysh "$tries" || exit 72
}

# Adds all the links or none, because a partial set could leave a tenant's port outside its VRF.
add_all_links() {
  (add_links) && { [ -e /sys/class/net/tl-void ] || ! ls /sys/class/net | grep -q '^tl-'; } && return
  remove_links
  exit 72
}

restore_access() {
  # Errors are ignored, because one missing port must not keep the other tenants down. This is safe
  # on a switch, whose links have no addresses to expose.
  run_ip() { ip -force -batch - >&2 || :; }
  remove_links
  add_all_links
  note_configured
}

# FRR has just started when this runs, so recreating the links disturbs no session.
restore_edge() {
  show_frr >/dev/null
  remove_from_frr 1 'router bgp .* vrf' route-map 'ip prefix-list' 'ipv6 prefix-list'
  remove_links
  # FRR can delete an interface or a VRF only after it has seen the kernel's disappear, so these are
  # retried.
  remove_from_frr 25 interface
  remove_from_frr 25 vrf
  add_all_links
  (add_frr)
  status=$?
  # A refused line still counts as configured. FRR keeps the other lines, and trying again would
  # only reset their sessions.
  [ $status = 72 ] || note_configured
  exit $status
}

# Restores the config once for each boot and each start of FRR, unless an agent has configured the
# router first. So the script never undoes a deploy.
restore() {
  lock
  ! is_configured || exit 0
  require_kernel
  "restore_$role"
}
