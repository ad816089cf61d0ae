//! One network's way through all five stages and back, for simulated routers and for real ones.

use serde_json::{Value, json};
use trunkline_device::Devices;
use trunkline_domain::{inventory::Inventory, marker::Marker};
use trunkline_wire::operation::Operation;

use super::{Checkout, RunningAgent};
use crate::{TestCloud, assert_described, eventually, path, scrape};

const KEY: &str = "distinctive-key";

/// The lasting customer is on `port1`, with tag 42, hand-off VLAN 1500 and the lab's default peering.
const CONFIG: &str = "
installation: old-net
folders:
  acme/default:
    trunks:
      main: {device: SWITCH, ports: [port1], service_vlan: 150, capacity: 1G, created_at: 2019-05-01, activated_at: 2019-06-01}
      # trunks
    connections:
      office: &office
        trunk: main
        vlan: 42
        handoff_vlan: 1500
        subnet: 10.9.0.0/30
        cloud_ip: 10.9.0.1
        peer_ip: 10.9.0.2
        peer_asn: 65001
        key_file: office.key
      # connections
    routing_instances:
      main:
        connections: [office]
        networks:
          prod: {zone-a: [10.128.0.0/24]}
...
";
const SPARE_TRUNK: &str =
    "spare: {device: SWITCH, ports: [port2], service_vlan: 151, capacity: 1G}";
const SPARE: &str = "spare: {<<: *office, trunk: spare, handoff_vlan: 1501, peer_asn: 65002}";
/// It takes over the spare's hand-off VLAN.
const HEIR: &str = "heir: {<<: *office, vlan: 43, handoff_vlan: 1501, peer_asn: 65003}";

pub struct Wiring {
    pub cluster: &'static str,
    pub switch: &'static str,
}

struct Journey<'a, Look> {
    cloud: &'a TestCloud,
    checkout: &'a Checkout,
    wiring: Wiring,
    /// Reads the markers.
    drivers: Devices,
    look: Look,
}

/// `look` returns what the routers hold, in a form that any patch changes. `undisturbed` runs after each stage.
pub async fn five_stages(
    cloud: &TestCloud,
    checkout: &Checkout,
    wiring: Wiring,
    look: impl AsyncFn() -> String,
    undisturbed: impl AsyncFn(),
) {
    checkout.write("config.yaml", CONFIG.replace("SWITCH", wiring.switch));
    checkout.write("office.key", format!("{KEY}\n"));
    let drivers = Devices::new(checkout.access.clone()).unwrap();
    let journey = Journey {
        cloud,
        checkout,
        wiring,
        drivers,
        look,
    };
    let mut said = String::new();

    said += &journey.by_hand().await;
    undisturbed().await;
    said += &journey.file().await;
    undisturbed().await;
    said += &journey.reconcile().await;
    undisturbed().await;
    said += &journey.import().await;
    undisturbed().await;
    said += &journey.api().await;
    undisturbed().await;
    said += &journey.and_back().await;
    undisturbed().await;
    assert!(!said.contains(KEY) && !cloud.database.dump(&[]).await.contains(KEY));
}

impl<Look: AsyncFn() -> String> Journey<'_, Look> {
    async fn by_hand(&self) -> String {
        let rendered = self
            .checkout
            .succeeds("trunkline-agent render config.yaml")
            .await;
        assert!(
            rendered.contains("neighbor 10.9.0.2 remote-as 65001")
                && rendered.contains("password *** hidden ***"),
            "{rendered}"
        );
        let first = self
            .checkout
            .succeeds("trunkline-agent deploy config.yaml")
            .await;
        self.announce("10.131.0.0/24");
        let second = self
            .checkout
            .succeeds("trunkline-agent deploy config.yaml")
            .await;
        assert!(
            second.contains("10.131.0.0/24") && !second.contains("remote-as"),
            "{second}"
        );
        self.routers_get(&format!("password {KEY}")).await;
        rendered + &first + &second
    }

    async fn file(&self) -> String {
        let agent = self.change_to("file", Marker::is_from_file).await;
        self.announce("10.132.0.0/24");
        self.routers_get("10.132.0.0/24").await;
        agent.stop().await
    }

    async fn reconcile(&self) -> String {
        let cloud = self.cloud;
        let cluster = self.wiring.cluster;
        let before = (self.look)().await;
        let agent = self.change_to("reconcile", Marker::is_from_file).await;
        cloud.agrees(cluster).await;
        assert_eq!((self.look)().await, before, "importing changed a router");
        let trunk = self.find(path::TRUNKS, "main").await.unwrap();
        let activation: Value = cloud
            .admin
            .get(&format!("{}/{}/activation", path::TRUNKS, id(&trunk)))
            .await
            .unwrap();
        assert_eq!(trunk["createdAt"], "2019-05-01T00:00:00Z");
        assert_eq!(
            activation,
            json!({"activatedAt": "2019-06-01T00:00:00Z", "reason": "IMPORTED"})
        );

        // Someone goes round the file.
        let office = format!(
            "{}/{}",
            path::PRIVATE,
            id(&self.find(path::PRIVATE, "office").await.unwrap())
        );
        let deployed = cloud.cluster(cluster).await.deployed_version;
        let planted: Operation = cloud
            .support
            .patch(&office, &json!({"ipv4Peering": {"peerBgpAsn": 65099}}))
            .await
            .unwrap();
        let found = cloud
            .compared(cluster, |found| !found.differences.is_empty())
            .await;
        let difference = json!([{"resource": "connection acme/default/office", "field": "peer_asn", "file": "65001", "api": "65099"}]);
        assert_eq!(json!(found.differences), difference);
        agent.says(r#"resource="connection acme/default/office" field="peer_asn" file="65001" api="65099""#).await;
        assert_described(
            &agent
                .shows(&format!(
                    "trunkline_agent_file_differences{{cluster=\"{cluster}\"}} 1"
                ))
                .await,
        );
        let metrics = scrape(
            &format!("{}/metrics", cloud.server.url),
            &cloud.accounts.tokens.netinfra,
        )
        .await
        .1;
        assert!(
            metrics.contains(r#"resource="connection acme/default/office",field="peer_asn"} 1"#),
            "{metrics}"
        );

        // The file goes on, to the routers and to the API, but no version counts as deployed.
        self.checkout.edit(
            "# trunks",
            &SPARE_TRUNK.replace("SWITCH", self.wiring.switch),
        );
        self.checkout.edit("# connections", SPARE);
        assert!(!self.routers_get("remote-as 65002").await.contains("65099"));
        self.becomes_active("spare").await;
        let newest = cloud.cluster(cluster).await.last_new_version;
        assert_eq!(
            json!(
                cloud
                    .compared(cluster, |found| found.version == newest)
                    .await
                    .differences
            ),
            difference
        );
        assert_eq!(cloud.cluster(cluster).await.deployed_version, deployed);
        assert!(
            cloud
                .support
                .steps(&planted.id)
                .await
                .unwrap()
                .waiting_for
                .contains("a config file feeds")
        );

        cloud.support.cancel(&planted.id).await.unwrap();
        cloud.agrees(cluster).await;
        agent.stop().await
    }

    async fn import(&self) -> String {
        let agent = self
            .change_to("import", |marker| !marker.is_from_file())
            .await;
        let spares = [SPARE, &SPARE_TRUNK.replace("SWITCH", self.wiring.switch)].map(str::to_owned);
        self.checkout.write(
            "config.yaml",
            self.checkout
                .read("config.yaml")
                .replace(&spares[0], HEIR)
                .replace(&spares[1], ""),
        );
        self.becomes_active("heir").await;
        assert!(!self.routers_get("remote-as 65003").await.contains("65002"));
        assert!(self.find(path::TRUNKS, "spare").await.is_none());
        assert!(
            self.markers()
                .await
                .iter()
                .all(|marker| !marker.is_from_file()),
            "the edit went round the API"
        );
        agent.stop().await
    }

    async fn api(&self) -> String {
        std::fs::remove_file(self.checkout.path("config.yaml")).unwrap();
        let agent = self.change_to("api", |marker| !marker.is_from_file()).await;
        self.checkout
            .succeeds(
                "trunkline private-connection update heir --folder acme/default --peer-asn 65004",
            )
            .await;
        self.routers_get("remote-as 65004").await;
        agent.stop().await
    }

    async fn and_back(&self) -> String {
        let exported = self
            .checkout
            .succeeds("trunkline export -f config.yaml --key-dir keys")
            .await;
        let applied = self
            .checkout
            .succeeds("trunkline apply -f config.yaml --prune")
            .await;
        assert!(applied.starts_with("Nothing to change."), "{applied}");

        let agent = self.change_to("reconcile", Marker::is_from_file).await;
        self.checkout.edit("65004", "65005");
        self.routers_get("remote-as 65005").await;
        let office = async || {
            self.find(path::PRIVATE, "heir").await.unwrap()["ipv4Peering"]["peerBgpAsn"] == "65005"
        };
        eventually("the API has the edit", office).await;
        self.cloud.agrees(self.wiring.cluster).await;
        exported + &self.checkout.read("config.yaml") + &agent.stop().await
    }

    /// Starts an agent, waits until it holds every router, and checks that it sent them nothing but the marker.
    async fn change_to(&self, source: &str, is_its_own: fn(&Marker) -> bool) -> RunningAgent {
        let before = (self.look)().await;
        let epoch = self.markers().await[0].epoch;
        let agent = self.checkout.agent(source);
        let holds = |marker: &Marker| marker.epoch > epoch && is_its_own(marker);
        eventually(
            &format!("the source {source} holds the routers"),
            async || self.markers().await.iter().all(holds),
        )
        .await;
        agent
            .shows(&format!(
                "trunkline_agent_attempts_total{{cluster=\"{}\",outcome=\"deployed\"}}",
                self.wiring.cluster
            ))
            .await;
        let log = agent.process.output();
        assert!(
            !log.contains("applied") && !log.contains("the device differed"),
            "{source} sent a patch:\n{log}"
        );
        assert_eq!((self.look)().await, before, "{source} changed a router");
        assert!(
            self.markers()
                .await
                .iter()
                .all(|marker| marker.installation.as_str() == "old-net")
        );
        agent
    }

    async fn markers(&self) -> Vec<Marker> {
        let inventory: Inventory =
            serde_json::from_str(&self.checkout.read("inventory.yaml")).unwrap();
        let mut markers = Vec::new();
        for device in &inventory
            .cluster(&self.wiring.cluster.parse().unwrap())
            .unwrap()
            .devices
        {
            markers.push(self.drivers.check(device).await.unwrap().unwrap());
        }
        markers
    }

    fn announce(&self, prefix: &str) {
        self.checkout
            .edit("zone-a: [", &format!("zone-a: [{prefix}, "));
    }

    async fn routers_get(&self, text: &str) -> String {
        crate::until(&format!("the routers have {text:?}"), async || {
            Some((self.look)().await).filter(|held| held.contains(text))
        })
        .await
    }

    async fn becomes_active(&self, connection: &str) {
        let is_active = async || {
            self.find(path::PRIVATE, connection)
                .await
                .is_some_and(|found| found["status"] == "ACTIVE")
        };
        eventually(&format!("{connection} is ACTIVE"), is_active).await;
    }

    async fn find(&self, collection: &str, name: &str) -> Option<Value> {
        let page: Value = self
            .cloud
            .admin
            .get(&format!("{collection}?filter=name=%22{name}%22"))
            .await
            .unwrap();
        page.as_object()?.values().next()?.get(0).cloned()
    }
}

fn id(resource: &Value) -> &str {
    resource["id"].as_str().unwrap()
}
