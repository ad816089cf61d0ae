//! Takes one network through all five stages of a migration and back. The scenarios run this on
//! simulated routers, and the lab runs it on real ones.

use serde_json::{Value, json};
use trunkline_device::Devices;
use trunkline_domain::{inventory::Inventory, marker::Marker};
use trunkline_wire::operation::Operation;

use super::{Checkout, RunningAgent};
use crate::{TestCloud, assert_metrics_documented, eventually, path, scrape};

const KEY: &str = "distinctive-key";

/// The customer that stays connected throughout is on `port1`, with tag 42, hand-off VLAN 1500 and
/// the lab's default peering.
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
/// This connection replaces the spare, and takes over its hand-off VLAN.
const SUCCESSOR: &str = "heir: {<<: *office, vlan: 43, handoff_vlan: 1501, peer_asn: 65003}";

pub struct Wiring {
    pub cluster: &'static str,
    pub switch: &'static str,
}

struct Journey<'a, ReadRouters> {
    cloud: &'a TestCloud,
    checkout: &'a Checkout,
    wiring: Wiring,
    /// Drivers with which the test reads the devices' markers.
    drivers: Devices,
    read_routers: ReadRouters,
}

/// Runs the stages in order. `read_routers` returns the routers' config, in a form that any patch
/// would change. `assert_undisturbed` runs after each stage.
pub async fn five_stages(
    cloud: &TestCloud,
    checkout: &Checkout,
    wiring: Wiring,
    read_routers: impl AsyncFn() -> String,
    assert_undisturbed: impl AsyncFn(),
) {
    checkout.write("config.yaml", CONFIG.replace("SWITCH", wiring.switch));
    checkout.write("office.key", format!("{KEY}\n"));
    let drivers = Devices::new(checkout.access.clone()).unwrap();
    let journey = Journey {
        cloud,
        checkout,
        wiring,
        drivers,
        read_routers,
    };
    let mut output = String::new();

    output += &journey.by_hand().await;
    assert_undisturbed().await;
    output += &journey.file().await;
    assert_undisturbed().await;
    output += &journey.reconcile().await;
    assert_undisturbed().await;
    output += &journey.import().await;
    assert_undisturbed().await;
    output += &journey.api().await;
    assert_undisturbed().await;
    output += &journey.and_back().await;
    assert_undisturbed().await;
    assert!(!output.contains(KEY) && !cloud.database.dump(&[]).await.contains(KEY));
}

impl<ReadRouters: AsyncFn() -> String> Journey<'_, ReadRouters> {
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
        self.wait_for_routers(&format!("password {KEY}")).await;
        rendered + &first + &second
    }

    async fn file(&self) -> String {
        let agent = self.change_to("file", Marker::is_from_file).await;
        self.announce("10.132.0.0/24");
        self.wait_for_routers("10.132.0.0/24").await;
        agent.stop().await
    }

    async fn reconcile(&self) -> String {
        let cloud = self.cloud;
        let cluster = self.wiring.cluster;
        let before = (self.read_routers)().await;
        let agent = self.change_to("reconcile", Marker::is_from_file).await;
        cloud.wait_until_file_matches(cluster).await;
        assert_eq!(
            (self.read_routers)().await,
            before,
            "importing changed a router"
        );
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

        // Someone changes the connection through the API, and bypasses the file.
        let office = format!(
            "{}/{}",
            path::PRIVATE,
            id(&self.find(path::PRIVATE, "office").await.unwrap())
        );
        let deployed = cloud.cluster(cluster).await.deployed_version;
        let bypassing: Operation = cloud
            .support
            .patch(&office, &json!({"ipv4Peering": {"peerBgpAsn": 65099}}))
            .await
            .unwrap();
        let comparison = cloud
            .wait_for_comparison(cluster, |comparison| !comparison.differences.is_empty())
            .await;
        let difference = json!([{"resource": "connection acme/default/office", "field": "peer_asn", "file": "65001", "api": "65099"}]);
        assert_eq!(json!(comparison.differences), difference);
        agent.wait_for_log(r#"resource="connection acme/default/office" field="peer_asn" file="65001" api="65099""#).await;
        assert_metrics_documented(
            &agent
                .wait_for_metric(&format!(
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

        // Edits of the file still reach the routers and the API, but no version counts as deployed
        // while the two differ.
        self.checkout.edit(
            "# trunks",
            &SPARE_TRUNK.replace("SWITCH", self.wiring.switch),
        );
        self.checkout.edit("# connections", SPARE);
        assert!(
            !self
                .wait_for_routers("remote-as 65002")
                .await
                .contains("65099")
        );
        self.becomes_active("spare").await;
        let newest = cloud.cluster(cluster).await.last_new_version;
        assert_eq!(
            json!(
                cloud
                    .wait_for_comparison(cluster, |comparison| comparison.version == newest)
                    .await
                    .differences
            ),
            difference
        );
        assert_eq!(cloud.cluster(cluster).await.deployed_version, deployed);
        assert!(
            cloud
                .support
                .steps(&bypassing.id)
                .await
                .unwrap()
                .waiting_for
                .contains("a config file feeds")
        );

        cloud.support.cancel(&bypassing.id).await.unwrap();
        cloud.wait_until_file_matches(cluster).await;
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
                .replace(&spares[0], SUCCESSOR)
                .replace(&spares[1], ""),
        );
        self.becomes_active("heir").await;
        assert!(
            !self
                .wait_for_routers("remote-as 65003")
                .await
                .contains("65002")
        );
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
        self.wait_for_routers("remote-as 65004").await;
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
        self.wait_for_routers("remote-as 65005").await;
        let office = async || {
            self.find(path::PRIVATE, "heir").await.unwrap()["ipv4Peering"]["peerBgpAsn"] == "65005"
        };
        eventually("the API has the edit", office).await;
        self.cloud
            .wait_until_file_matches(self.wiring.cluster)
            .await;
        exported + &self.checkout.read("config.yaml") + &agent.stop().await
    }

    /// Starts an agent with this source, waits until it has marked every router, and checks that it
    /// sent them nothing but the marker.
    async fn change_to(&self, source: &str, is_from_source: fn(&Marker) -> bool) -> RunningAgent {
        let before = (self.read_routers)().await;
        let epoch = self.markers().await[0].epoch;
        let agent = self.checkout.agent(source);
        let holds = |marker: &Marker| marker.epoch > epoch && is_from_source(marker);
        eventually(
            &format!("the source {source} holds the routers"),
            async || self.markers().await.iter().all(holds),
        )
        .await;
        agent
            .wait_for_metric(&format!(
                "trunkline_agent_attempts_total{{cluster=\"{}\",outcome=\"deployed\"}}",
                self.wiring.cluster
            ))
            .await;
        let log = agent.process.output();
        assert!(
            !log.contains("applied") && !log.contains("the device differed"),
            "{source} sent a patch:\n{log}"
        );
        assert_eq!(
            (self.read_routers)().await,
            before,
            "{source} changed a router"
        );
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

    async fn wait_for_routers(&self, text: &str) -> String {
        crate::until(&format!("the routers have {text:?}"), async || {
            Some((self.read_routers)().await).filter(|held| held.contains(text))
        })
        .await
    }

    async fn becomes_active(&self, connection: &str) {
        let is_active = async || {
            self.find(path::PRIVATE, connection)
                .await
                .is_some_and(|resource| resource["status"] == "ACTIVE")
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
