//! Reads a testbed's connection as monapp would, and diagnoses the readings as the API would.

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
    pub fn new(testbed: &Testbed, handoff_vlan: u16) -> Self {
        Self {
            sensors: Sensors::new(access(&testbed.lab), None).unwrap(),
            handoff_vlan,
        }
    }

    pub async fn look(&self, testbed: &Testbed) -> LookingGlass {
        let [_, list] = self.watchlists(testbed);
        self.sensors
            .looking_glass(&list.device, &list.links[0])
            .await
            .unwrap()
    }

    /// Returns the trunk's state and the connection's state, in that order.
    pub async fn states(&self, testbed: &Testbed) -> [LinkState; 2] {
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
        let [trunk, connection] = self.watchlists(testbed);
        [read(&trunk).await, read(&connection).await]
    }

    /// Waits for a diagnosis with this verdict and this text. The diagnosis is told nothing of
    /// suspensions and failover tests.
    pub async fn diagnoses(&self, testbed: &Testbed, verdict: Verdict, expected_text: &str) {
        eventually(
            &format!("the diagnosis is {verdict:?}, with {expected_text:?}"),
            async || {
                let diagnosis = self.diagnose(testbed).await;
                println!("{diagnosis:?}");
                diagnosis.verdict == verdict && diagnosis.summary.contains(expected_text)
            },
        )
        .await;
    }

    async fn diagnose(&self, testbed: &Testbed) -> Diagnosis {
        let connection = self.connection(testbed);
        let [trunk, reading] = self.states(testbed).await;
        let kind = trunk_kind(&testbed.config.trunks[&connection.trunk].ports);
        diagnose_connection(&ConnectionFacts {
            options: Default::default(),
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
            cloud_asn: testbed.config.topology.asn,
            has_key: connection.peering.key.is_some(),
            has_static_routes: false,
            routing: Routing::Attached { unannounced: &[] },
        })
    }

    fn connection<'a>(&self, testbed: &'a Testbed) -> &'a ConnectionConfig<BgpKey> {
        &testbed.config.connections[&parse(&self.handoff_vlan.to_string())]
    }

    fn watchlists(&self, testbed: &Testbed) -> [Watchlist; 2] {
        let connection = self.connection(testbed);
        let trunk = &testbed.config.trunks[&connection.trunk];
        let place = json!({"downlink": "down0", "vlan": connection.vlan, "handoffVlan": self.handoff_vlan,
                           "peerIp": connection.peering.addresses.peer_ip, "ipv6": connection.ipv6});
        [(0, json!({"trunk": trunk.ports})), (1, json!({"connection": place}))].map(|(device, place)| {
            let link: Watched = from_json(json!({
                "id": "link", "folderId": "folder", "trunkId": "trunk", "createdAt": trunkline_domain::now(),
                "lineMbps": 10_000, "serviceVlan": trunk.service_vlan, "place": place,
            }));
            Watchlist { device: testbed.config.topology.devices[device].clone(), links: vec![link] }
        })
    }
}
