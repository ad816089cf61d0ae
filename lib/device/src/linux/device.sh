# Functions for configuring a Linux router. The driver sends this file ahead of each of its
# commands, after setting `role`. The restore script holds a copy too.
#
# Exit statuses: 70 means that the router refused a command, 71 that the marker belongs to another
# lease, and 72 that the router is not ready.
#
# On a slow router most of a deploy's time goes to starting processes. So these functions use the
# shell's own commands where those will do.
set -u
umask 077
export PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" LC_ALL=C VTYSH_HISTFILE=/dev/null
# These signals are ignored so that a patch runs to its end, even if the agent disconnects.
trap '' HUP PIPE
state=/var/lib/trunkline

not_ready() {
  echo "$*" >&2
  exit 72
}

need() { # program, package
  command -v "$1" >/dev/null || not_ready "The device has no $1. Install $2."
}

need_frr() { # the output of `show daemons` and `show version`
  # From version 9 on, FRR configures static routes through mgmtd.
  case "$1" in
    *"FRRouting "[0-8].* | *mgmtd*"FRRouting "*) ;;
    *"FRRouting "*) not_ready "FRR's mgmtd is not running. Restart FRR." ;;
  esac
  for daemon in zebra bgpd bfdd staticd; do
    case "${1%%FRRouting *}" in
      *"$daemon"*) ;;
      *) not_ready "FRR's $daemon is not running. Enable bgpd and bfdd in /etc/frr/daemons, and start FRR." ;;
    esac
  done
}

# Takes the device's lock until the script ends, and reads the marker.
lock() {
  need flock util-linux
  [ -d $state ] || mkdir -p $state
  [ -w $state ] || not_ready "Cannot write to $state. Make it writable for root."
  exec 9>$state/lock
  flock -w 30 9 || not_ready "Another process holds $state/lock. Wait for it, or end it."
  marker=
  [ ! -e $state/marker ] || read -r marker <$state/marker
}

# Replaces the marker atomically.
mark() { # marker
  [ "$1" != "$marker" ] || return 0
  { echo "$1" >$state/marker.new && sync $state/marker.new && mv $state/marker.new $state/marker; } ||
    not_ready "Cannot write $state/marker. Check the device's disk."
  marker=$1
}

# Prints the marker and exits, unless the marker has this installation and epoch.
admit() { # installation and epoch
  [ "${marker% *}" != "$1" ] || return 0
  echo "$marker"
  exit 71
}

# Reads a file's first line into `line`, which is empty if the file is missing.
first_line() { # path
  line=
  [ ! -r "$1" ] || IFS= read -r line <"$1" || :
}

# These functions record whether the router has been configured since it last lost its config. A
# reboot loses the config and empties /run. A restart of FRR loses it and gives bgpd another process
# id.
read_incarnation() {
  line=
  [ "$role" != edge ] || first_line /run/frr/bgpd.pid
  incarnation="$role $line"
}

note_configured() {
  read_incarnation
  echo "$incarnation" >/run/trunkline.configured
}

is_configured() {
  read_incarnation
  first_line /run/trunkline.configured
  [ "$line" = "$incarnation" ]
}

# Runs the restore script if the boot has not run it yet. Otherwise the restore could run between
# the agent's read and its patch, and undoing that patch would empty the router again.
finish_boot() {
  [ ! -e $state/restore ] || is_configured || sh $state/restore >/dev/null 2>&1 || :
}

# Replaces a file atomically. An unchanged file is left alone, because most saves change nothing.
keep() { # path, mode; the content on standard input
  cat >/run/trunkline.kept || not_ready "Cannot write /run/trunkline.kept. Check that /run has room."
  cmp -s /run/trunkline.kept "$1" ||
    { install -m "$2" /run/trunkline.kept "$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync "${1%/*}"; } ||
    not_ready "Cannot write $1, which brings the customers back after a reboot. Check the device's disk."
  : >/run/trunkline.kept
}

# Installs and enables the unit that runs the restore script. Without systemd, with a read-only /etc
# or with the unit masked, the operator must arrange for the boot to run the script.
run_at_boot() { # the unit on standard input
  units=/etc/systemd/system
  [ -d /run/systemd/system ] && [ -w $units ] && [ ! -L $units/trunkline-restore.service ] || return 0
  keep $units/trunkline-restore.service 644
  for wants in $units/multi-user.target.wants $units/frr.service.wants; do
    [ ! -L $wants/trunkline-restore.service ] || continue
    { mkdir -p -m 755 $wants && ln -s $units/trunkline-restore.service $wants; } ||
      not_ready "Cannot write to $wants. Run: systemctl enable trunkline-restore.service"
    # The next boot reads the unit anyway. Reloading only lets a restart of FRR run the unit before
    # then, so a failure is ignored.
    systemctl daemon-reload >/dev/null 2>&1 || :
  done
}

require_kernel() {
  need ip iproute2
  need tc iproute2
  need sysctl procps
  # By default Linux looks in its local table before any VRF, so it would answer tenants at its
  # management address.
  case $(ip -4 rule show pref 0) in
    *"lookup local"*)
      not_ready "The device's own addresses are open to its VRFs." \
        "Run, now and at each boot: ip rule add pref 1001 table local && ip rule del pref 0"
      ;;
  esac
}

# The output goes out in one piece. iproute2 flushes each line, and sshd would send each line in a
# packet of its own.
show_kernel() {
  require_kernel
  print_kernel >/run/trunkline.shown && cat /run/trunkline.shown || exit
}

print_kernel() {
  printf '@marker\n%s\n@links\n' "$marker"
  ip -json -details address show || exit
  echo @routes
  ip -json -4 route show table all proto boot || exit
  echo @routes6
  [ ! -d /proc/sys/net/ipv6 ] || ip -json -6 route show table all proto boot || exit
  echo @bridge
  bridge -json -compressvlans vlan show 2>/dev/null
  echo @ipv6
  grep -ls 0 /proc/sys/net/ipv6/conf/*/disable_ipv6
  echo @l3mdev
  grep -ls 1 /proc/sys/net/ipv4/tcp_l3mdev_accept /proc/sys/net/ipv4/udp_l3mdev_accept
  qdiscs=$(tc qdisc show ingress) || exit
  [ -z "$qdiscs" ] || echo "$qdiscs" | while read -r _ _ _ _ link _; do
    case $link in tl-*) ;; *) continue ;; esac
    echo "@filters $link"
    printf 'filter show dev %s %s\n' "$link" ingress "$link" egress | tc -batch - || exit
  done || exit
  # This fails if the disk has filled up, which the programs above may not notice.
  echo @end
}

# Checks the settings that an edge needs only if it carries IPv6. If they are missing, the edge
# refuses its first IPv6 peering, so that the other tenants' changes still go through.
need_ipv6() { # exit status
  fault=
  grep -qs 1 /proc/sys/net/ipv6/conf/all/forwarding ||
    fault="The edge does not forward IPv6. Set net.ipv6.conf.all.forwarding=1."
  case $(ip -6 rule show pref 0) in
    *"lookup local"*)
      fault="$fault${fault:+ }The edge's own IPv6 addresses are open to its VRFs. Run, now and at each boot:"
      fault="$fault ip -6 rule add pref 1001 table local && ip -6 rule del pref 0"
      ;;
  esac
  [ -n "$fault" ] || return 0
  echo "$fault" >&2
  exit "$1"
}

# FRR 8.5 and 9.0 accept BFD on a VRF's static route, but never install the route.
need_static_bfd() {
  case $(vtysh -c 'show version') in
    "FRRouting "[0-8].* | "FRRouting 9.0"*)
      echo "Tracked static routes need FRR 9.1 or later on the edge. Leave trackStaticRoutes off, or upgrade FRR." >&2
      exit 70
      ;;
  esac
}

show_frr() {
  need vtysh frr
  read -r forwarding </proc/sys/net/ipv4/ip_forward
  [ "$forwarding" = 1 ] || not_ready "The edge does not forward packets. Set net.ipv4.ip_forward=1."
  config=$(vtysh -c 'show daemons' -c 'show version' -c 'show running-config')
  status=$?
  need_frr "${config%%Building configuration*}"
  [ $status = 0 ] || not_ready "vtysh cannot show the running config. Check FRR's log."
  case $config in *"route-map tl-from-tenant6 "*) need_ipv6 72 ;; esac
  printf '@frr\n%s\n' "$config"
}

# Each `run_` function takes a batch of commands on standard input.
run_ip() { run_iproute2 ip; }
run_tc() { run_iproute2 tc; }
run_sysctl() { sysctl -q -e -p - >&2 || exit 70; }

# iproute2 names a refused line only by its number, so this also prints the line.
run_iproute2() { # program
  lines=$(cat)
  said=$(printf '%s\n' "$lines" | "$1" -batch - 2>&1) && return 0
  printf '%s\n' "$said" >&2
  number=$(printf '%s\n' "$said" | sed -n 's/^Command failed -:\([0-9][0-9]*\)$/\1/p')
  [ -z "$number" ] || printf '%s\n' "$lines" | sed -n "${number}s/^/The refused line: $1 /p" >&2
  exit 70
}

run_vtysh() { # tries
  # The batch goes into a file, because newer versions of vtysh read it once for each daemon. The
  # file holds BGP keys, so it is kept in /run, which is in memory.
  batch=/run/trunkline.batch
  trap 'rm -f $batch' EXIT
  cat >$batch || not_ready "Cannot write $batch. Check that /run has room."
  tries=$1
  until said=$(vtysh -f $batch 2>&1); do
    tries=$((tries - 1))
    if [ $tries = 0 ]; then
      need_frr "$(vtysh -c 'show daemons' -c 'show version')"
      # Keys are hidden, because vtysh quotes the refused line, and at boot this output goes to the
      # journal.
      printf '%s\n' "$said" | sed 's/ password .*/ password *** hidden ***/' >&2
      exit 70
    fi
    sleep 0.2
  done
}

# zebra learns of links and of addresses on separate threads, and drops an address whose link it has
# not seen yet. BGP would then never come up on that link. So `await_zebra` waits up to 3 s until
# the kernel's netlink messages about links have been read. It sets `lagging` if they have not.
lagging=
await_zebra() {
  for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do
    unread=
    while read -r _ protocol _ groups queued _; do
      # Protocol 0 is NETLINK_ROUTE. The lowest bit of its groups subscribes to link events.
      case "$protocol $groups" in "0 "*[13579bdf]) [ "$queued" = 0 ] || unread=yes ;; esac
    done </proc/net/netlink
    [ -n "$unread" ] || return 0
    sleep 0.2
  done
  lagging=yes
}

# Repairs the addresses that zebra missed, if `await_zebra` gave up. Replacing an address with
# itself makes the kernel announce it again. FRR lists no link-local addresses here, so all of those
# are replaced at the end, when zebra is sure to know their links.
teach_addresses() {
  [ -n "$lagging" ] || return 0
  need awk mawk
  for _ in $(seq 25); do
    unknown=$({ vtysh -c 'show interface vrf all brief' && echo @ && ip -brief address show -tentative; } | awk '
      $0 == "@" { kernel = 1; next }
      /^[^ ]/ { link = $1; sub(/@.*/, "", link) }
      link ~ /^tl-/ {
        for (i = 1; i <= NF; i++)
          if (!kernel) known[link " " $i] = 1
          else if (i > 2 && $i !~ /^fe80:/ && !known[link " " $i]) print "address replace " $i " dev " link
      }')
    if [ -z "$unknown" ]; then
      ip -6 -oneline address show scope link -tentative |
        awk '$2 ~ /^tl-/ { print "address replace " $4 " dev " $2 }' | run_ip || exit
      return 0
    fi
    echo "$unknown" | run_ip || exit
    sleep 0.2
  done
  not_ready "FRR's zebra does not learn the new addresses. Check its log."
}
