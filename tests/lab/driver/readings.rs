//! What monapp would read of a bench's connection, and what would be made of it.

use trunkline_device::Sensors;
use trunkline_domain::{
    diagnosis::{ConnectionFacts, Diagnosis, Routing, TrunkFacts, Verdict, diagnose_connection},
    looking_glass::LookingGlass,
    telemetry::{LinkState, Watched, Watchlist},
};

use super::*;

pub struct Reader {
    sensors: Sensors,
    handoff_vlan: u16,
}

impl Reader {
    pub fn new(bench: &Bench, handoff_vlan: u16) -> Self {
        Self {
            sensors: Sensors::new(access(&bench.lab), None).unwrap(),
            handoff_vlan,
        }
    }

    pub async fn look(&self, bench: &Bench) -> LookingGlass {
        let [_, list] = self.watchlists(bench);
        self.sensors
            .look(&list.device, &list.links[0])
            .await
            .unwrap()
    }

    /// Of the trunk, and of the connection.
    pub async fn states(&self, bench: &Bench) -> [LinkState; 2] {
        let read = async |list| {
            self.sensors
                .read(list)
                .await
                .unwrap()
                .into_values()
                .next()
                .unwrap()
                .state
        };
        let [trunk, connection] = self.watchlists(bench);
        [read(&trunk).await, read(&connection).await]
    }

    /// Waits for a diagnosis that says this. It is told nothing of suspensions and failover tests.
    pub async fn diagnoses(&self, bench: &Bench, verdict: Verdict, saying: &str) {
        eventually(
            &format!("the diagnosis is {verdict:?}, with {saying:?}"),
            async || {
                let found = self.diagnose(bench).await;
                println!("{found:?}");
                found.verdict == verdict && found.summary.contains(saying)
            },
        )
        .await;
    }

    async fn diagnose(&self, bench: &Bench) -> Diagnosis {
        let connection = self.connection(bench);
        let [trunk, reading] = self.states(bench).await;
        let kind = trunk_kind(&bench.config.trunks[&connection.trunk].ports);
        diagnose_connection(&ConnectionFacts {
            trunk: TrunkFacts {
                reading: Some(&trunk),
                kind,
                suspended: false,
            },
            reading: Some(&reading),
            failover_test: false,
            vlan: connection.vlan,
            ipv4: connection.peering.addresses,
            ipv6: connection.ipv6,
            peer_asn: connection.peering.peer_asn,
            cloud_asn: bench.config.topology.asn,
            has_key: connection.peering.key.is_some(),
            has_static_routes: false,
            routing: Routing::Attached { unannounced: &[] },
        })
    }

    fn connection<'a>(&self, bench: &'a Bench) -> &'a ConnectionConfig<BgpKey> {
        &bench.config.connections[&parse(&self.handoff_vlan.to_string())]
    }

    fn watchlists(&self, bench: &Bench) -> [Watchlist; 2] {
        let connection = self.connection(bench);
        let trunk = &bench.config.trunks[&connection.trunk];
        let place = json!({"downlink": "down0", "vlan": connection.vlan, "handoffVlan": self.handoff_vlan,
                           "peerIp": connection.peering.addresses.peer_ip, "ipv6": connection.ipv6});
        [(0, json!({"trunk": trunk.ports})), (1, json!({"connection": place}))].map(|(device, place)| {
            let link: Watched = from(json!({
                "id": "link", "folderId": "folder", "trunkId": "trunk", "createdAt": trunkline_domain::now(),
                "lineMbps": 10_000, "serviceVlan": trunk.service_vlan, "place": place,
            }));
            Watchlist { device: bench.config.topology.devices[device].clone(), links: vec![link] }
        })
    }
}
