# Runs on a Linux router, ahead of monapp's commands. It needs no root, but vtysh needs the group frrvty.
export PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" LC_ALL=C VTYSH_HISTFILE=/dev/null

show_links() {
  printf '\n@links\n'
  ip -json -details -stats link show || exit
}

show_sessions() {
  printf '\n@sessions\n'
  vtysh -c 'show bgp vrf all neighbors json' || :
}

show_neighbors() {
  printf '\n@neighbors\n'
  ip -json neighbor show || :
}

# What BGP has put into the VRFs' tables is what their tenants announce, since nothing is accepted from the gateway.
show_received() { # 4 or 6, tables
  printf '\n@received %s\n' "$1"
  family=$1
  shift
  [ $# = 0 ] || printf 'route show table %s proto bgp\n' "$@" | ip "-$family" -force -oneline -batch - || :
}

# A tenant decides how long its routes' attributes are. An answer that is cut short is no JSON, and so is unknown.
show_bgp() { # section, VRF, words
  printf '\n@%s\n' "$1"
  shift
  vtysh -c "show bgp vrf $*" | head -c 16777216
}

show_policers() { # links
  for link; do
    for way in ingress egress; do
      printf '\n@%s %s\n' $way "$link"
      tc -stats filter show dev "$link" $way || :
    done
  done
}

# Only root may read a transceiver.
show_light() { # ports
  command -v ethtool >/dev/null || return 0
  for port; do
    printf '\n@light %s\n' "$port"
    ethtool --module-info "$port" || :
  done
}
