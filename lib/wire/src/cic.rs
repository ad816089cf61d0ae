//! The messages of the cloud interconnect (`/cic`) routes: trunks, connections, points of presence
//! and partners.

use serde_json::json;
use trunkline_domain::Time;

use crate::{
    Int64,
    message::messages,
    query::{OptionalPaging, lists},
    resource::Header,
};

messages! {
    /// A physical link at a point of presence. It has exactly one of the three joints.
    #[schemars(example = json!({
        "folderId": "fld0123456789abcdefg", "name": "amsterdam", "pointOfPresenceId": "ams-1", "capacity": "CAPACITY_1_GBPS",
        "singlePortDirectJoint": {"transceiverType": "TRANSCEIVER_TYPE_10GBASE_LR"},
    }))]
    TrunkConnection {
        #[serde(flatten)]
        header: Header,
        point_of_presence_id: String,
        /// At most the port's speed times the LAG's size. Support changes it.
        #[schemars(transform = crate::enums::capacity)]
        capacity: String,
        deletion_protection: bool,
        single_port_direct_joint: Option<SinglePortDirectJoint>,
        lag_direct_joint: Option<LagDirectJoint>,
        partner_joint_info: Option<PartnerJointInfo>,
        /// An organization's trunks that have the same name here never share a switch or an edge router.
        diversity_group: String,
        records: Option<Records>,
        /// The ports that it holds for a move, until `:cutOver` or `:abandonRelocation`.
        #[schemars(extend("readOnly" = true))]
        relocation: Option<Relocation>,
        /// Staff have turned it off.
        #[schemars(extend("readOnly" = true))]
        suspended: bool,
        #[schemars(extend("readOnly" = true))]
        suspension_reason: String,
    }

    /// References and people that belong to a trunk. Each is one line of up to 256 characters.
    Records {
        /// The operator's own reference. Only staff change it.
        circuit_id: String,
        /// The site's reference for the cross-connect.
        cross_connect_id: String,
        /// Up to 10, such as `NOC, noc@example.com`.
        contacts: Vec<String>,
    }

    #[schemars(example = json!({"crossConnectId": "XC-20417", "contacts": ["NOC, noc@example.com"]}))]
    TrunkRecords {
        #[serde(flatten)]
        records: Records,
        /// Only the installation's staff see and change them. Up to 4000 characters.
        staff_notes: String,
    }

    Relocation {
        access_device_name: String,
        port_names: Vec<String>,
        transceiver_type: String,
        lag: bool,
    }

    SuspendRequest {
        /// For the tenant to read. Up to 256 characters.
        reason: String,
        /// Goes ahead although the trunk is already suspended for another reason, which is then lost.
        replace_reason: bool,
    }

    /// With neither name, free ports are found on its switch, then in its cluster, then in its PoP.
    RelocateRequest {
        access_device_name: String,
        /// As many as it is to have. Without `accessDeviceName`, they are on its present switch.
        port_names: Vec<String>,
        /// Without this, a plain move marks the ports that it leaves BROKEN. A move to other optics or another
        /// number of ports marks none, and neither does `makeBeforeBreak`.
        old_ports_work: bool,
        /// Left out, it keeps its optics.
        #[schemars(transform = crate::enums::transceiver)]
        transceiver_type: String,
        /// 1 to 10 makes it a LAG of so many ports, and 0 a single port. Left out, that stays as it is.
        lag_size: Option<Int64>,
        /// It only takes the new ports, and works on its old ones until `:cutOver`.
        make_before_break: bool,
    }

    /// One of the two.
    #[schemars(example = json!({"count": "1"}))]
    AddLagMembersRequest {
        /// So many free ports of its switch.
        count: Int64,
        port_names: Vec<String>,
    }

    #[schemars(example = json!({"portNames": ["port2"]}))]
    RemoveLagMembersRequest {
        port_names: Vec<String>,
        mark_broken: bool,
    }

    SinglePortDirectJoint {
        #[schemars(transform = crate::enums::transceiver)]
        transceiver_type: String,
        #[schemars(extend("readOnly" = true))]
        port_name: String,
        #[schemars(extend("readOnly" = true))]
        access_device_name: String,
    }

    /// Several ports of one switch, bundled by LACP.
    LagDirectJoint {
        #[schemars(transform = crate::enums::transceiver)]
        transceiver_type: String,
        lag_allocation_settings: Option<LagAllocationSettings>,
        #[schemars(extend("readOnly" = true))]
        access_device_name: String,
    }

    LagAllocationSettings {
        /// 1 to 10. Replies have `lagInfo` in its place.
        lag_size: Option<Int64>,
        #[schemars(extend("readOnly" = true))]
        lag_info: Option<LagInfo>,
    }

    LagInfo {
        port_names: Vec<String>,
    }

    /// A share of a partner's port.
    PartnerJointInfo {
        partner_id: String,
        /// The tenant gives this to the partner.
        #[schemars(extend("readOnly" = true))]
        service_key: String,
    }

    /// What a partner needs to know to carry a trunk.
    PartnerService {
        service_key: String,
        trunk_connection_id: String,
        partner_id: String,
        access_device_name: String,
        port_name: String,
        /// All the ports of a joint that is a LAG. The first is `portName`.
        lag_port_names: Vec<String>,
        /// The 802.1ad tag that the partner sends.
        service_vlan_id: Option<Int64>,
        capacity: String,
    }

    /// A VLAN on a trunk with a BGP session, in a VRF of its own.
    #[schemars(example = json!({
        "name": "office", "trunkConnectionId": "trk0123456789abcdefg", "vlanId": "100",
        "ipv4Peering": {"peeringSubnet": "10.9.0.0/30", "peerIp": "10.9.0.2", "cloudIp": "10.9.0.1", "peerBgpAsn": "64512"},
    }))]
    PrivateConnection {
        #[serde(flatten)]
        header: Header,
        trunk_connection_id: String,
        /// 2 to 4094. Left out, a free one is allotted.
        vlan_id: Option<Int64>,
        /// In place of `vlanId`: its frames have no tag. A trunk has at most one such connection.
        untagged: bool,
        /// Policed in both directions, and at most the trunk's capacity. Left out or 0, only that capacity limits it.
        bandwidth_limit_mbps: Option<Int64>,
        ipv4_peering: Option<Peering>,
        /// They point at the peer.
        ipv4_static_routes: Vec<StaticRoute>,
        ipv6_peering: Option<Ipv6Peering>,
        /// 1500 to 8910. Left out or 0, it is 8910 on a private connection and 1500 on a public one.
        mtu: Option<Int64>,
        bgp_options: Option<BgpOptions>,
        /// Present while a failover test has its BGP shut.
        #[schemars(extend("readOnly" = true))]
        failover_test_ends_at: Option<Time>,
    }

    /// A VLAN on a trunk that reaches the cloud's public services. Support manages it.
    #[schemars(example = json!({
        "name": "storage", "trunkConnectionId": "trk0123456789abcdefg", "ipv4Peering": {"peerBgpAsn": "64512"},
        "ipv4AllowedServiceTypes": ["CLOUD_SERVICE_S3"], "ipv4PeerAnnouncedPrefixes": ["192.0.2.0/24"],
    }))]
    PublicConnection {
        #[serde(flatten)]
        header: Header,
        trunk_connection_id: String,
        /// 2 to 4094. Left out, a free one is allotted.
        vlan_id: Option<Int64>,
        /// In place of `vlanId`: its frames have no tag. A trunk has at most one such connection.
        untagged: bool,
        /// Policed in both directions, and at most the trunk's capacity. Left out or 0, only that capacity limits it.
        bandwidth_limit_mbps: Option<Int64>,
        /// Without a subnet and addresses, a public /31 is allotted.
        ipv4_peering: Option<Peering>,
        #[schemars(transform = crate::enums::service_types)]
        ipv4_allowed_service_types: Vec<String>,
        /// The only prefixes that are accepted from the peer.
        ipv4_peer_announced_prefixes: Vec<String>,
        /// Each must lie within one of those prefixes.
        ipv4_static_routes: Vec<StaticRoute>,
        /// 1500 to 8910. Left out or 0, it is 8910 on a private connection and 1500 on a public one.
        mtu: Option<Int64>,
        bgp_options: Option<BgpOptions>,
        /// How many of the cloud's addresses to route to the peer for NAT: 0 to 16.
        ipv4_nat_address_count: Int64,
        #[schemars(extend("readOnly" = true))]
        ipv4_nat_addresses: Vec<String>,
        /// Present while a failover test has its BGP shut.
        #[schemars(extend("readOnly" = true))]
        failover_test_ends_at: Option<Time>,
    }

    Peering {
        /// A /30 or /31, or on a private connection a /29. Left out with both addresses, one is allotted.
        peering_subnet: String,
        peer_ip: String,
        cloud_ip: String,
        /// A number, or asdot such as `64086.59905`. With `bgpOptions.disabled` there is none.
        #[schemars(transform = crate::enums::asn)]
        peer_bgp_asn: Option<Int64>,
        #[schemars(extend("readOnly" = true))]
        cloud_bgp_asn: Option<Int64>,
        /// Up to 80 printable ASCII characters, without space, `"`, `?` or `\`. Only Get shows it, to a secretViewer.
        peer_bgp_md5_key: String,
    }

    /// A second BGP session, with the ASN and the key of `ipv4Peering`. With all three empty there is none.
    Ipv6Peering {
        /// A /126, /127 or /64.
        peering_subnet: String,
        peer_ip: String,
        cloud_ip: String,
    }

    StaticRoute {
        prefix: String,
    }

    /// Absent while every option has its default.
    BgpOptions {
        /// There is no BGP session, and both ends use static routes.
        disabled: bool,
        /// Both ends are asked to use the connection only while no other path is up.
        standby: bool,
        /// Withdraws the static routes and NAT addresses while the peer does not answer BFD.
        track_static_routes: bool,
        /// How many prefixes the peer may announce in each address family, up to the quota
        /// `receivedPrefixesPerConnection`. Left out or 0, it is 500.
        prefix_limit: Option<Int64>,
        bfd: Option<Bfd>,
        /// Accepts BGP only with a TTL of 255 (GTSM, RFC 5082).
        ttl_security: bool,
        /// The ASN that the cloud shows on this peering. Left out or 0, it is the cloud's own.
        #[schemars(transform = crate::enums::asn)]
        local_asn: Option<Int64>,
    }

    Bfd {
        disabled: bool,
        /// 100 to 10000. Left out or 0, it is 300.
        interval_ms: Option<Int64>,
        /// 2 to 50. Left out or 0, it is 3.
        multiplier: Option<Int64>,
    }

    #[schemars(example = json!({"ipv4StaticRoutes": [{"prefix": "192.168.5.0/24"}]}))]
    StaticRoutesRequest {
        ipv4_static_routes: Vec<StaticRoute>,
    }

    PointOfPresence {
        id: String,
        name: String,
        location_address: String,
        /// It takes no new trunks.
        closed: bool,
    }

    /// What can be ordered in a point of presence. A closed one offers nothing.
    Offerings {
        ports: Vec<PortOffering>,
        partners: Vec<PartnerOffering>,
        /// The usual capacities that fit. Any other whole number of Mbit/s up to `maxCapacity` does too.
        capacities: Vec<String>,
        /// A ticket for more is refused.
        max_capacity: String,
    }

    PortOffering {
        transceiver_type: String,
        /// The most such ports in one trunk.
        max_lag_size: Int64,
        /// No such port is free at present.
        sold_out: bool,
    }

    PartnerOffering {
        partner_id: String,
        max_capacity: String,
    }

    /// A family of the cloud's public services, which a public connection can reach.
    #[schemars(rename = "CloudService")]
    Service {
        #[serde(rename = "type")]
        service_type: String,
        prefixes: Vec<String>,
    }

    Partner {
        id: String,
        name: String,
        url: String,
        pop_ids: Vec<String>,
        /// UP, or DOWN when it has no joint.
        status: String,
    }

    BatchGetTrunkConnections {
        /// Repeat it for each id, up to 1000 times.
        trunk_connection_ids: Vec<String>,
        #[serde(flatten)]
        paging: OptionalPaging,
    }

    BatchGetPrivateConnections {
        /// Repeat it for each id, up to 1000 times.
        private_connection_ids: Vec<String>,
        #[serde(flatten)]
        paging: OptionalPaging,
    }
}

lists! {
    TrunkConnectionList { trunk_connections: TrunkConnection }
    PrivateConnectionList { private_connections: PrivateConnection }
    PublicConnectionList { public_connections: PublicConnection }
    PointOfPresenceList { point_of_presences: PointOfPresence }
    ServiceList { services: Service }
    PartnerList { partners: Partner }
}
