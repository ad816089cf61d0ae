#!/bin/sh
# The guest's first process. It builds the routers, each in a network and a mount namespace of its
# own. The kernel passes LAB, the folder with the keys and functions.sh.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /root
ln -s /proc/self/fd /dev/fd
hostname lab
. "$LAB/functions.sh"

mkdir -p /run/uml/lib /run/sshd /run/nodes
ln -s /usr/lib/uml/modules /run/uml/lib/modules
modprobe -d /run/uml bonding max_bonds=0
modprobe -d /run/uml -a ipv6 veth 8021q macvlan vrf bridge sch_ingress cls_flower act_police act_gact

ip -batch - <<END
link add name mgmt up type bridge
link set dev vec0 master mgmt up
address add 192.0.2.2/24 dev mgmt
END
for name in panel gateway; do add_node $name; done
forward gateway
start_frr gateway zebra bgpd bfdd
add_pop access 192.0.2.11 edge 192.0.2.12 eth0 port1 port2 port3 port4 port5 port6

# sshd starts last, because its first answer tells the host that the lab is ready.
serve_ssh env
# As the first process, this shell must reap the daemons that end.
while :; do sleep 3600; done
