//! Generates an inventory of any number of PoPs, each with one large cluster.

use serde_json::{Value, json};
use trunkline_domain::id::DeviceName;

use crate::{Cloud, test_inventory};

#[derive(Clone, Copy)]
pub struct Network {
    pub pops: usize,
}

impl Network {
    pub fn inventory(self) -> Value {
        let model = test_inventory();
        let frankfurt = model["points_of_presence"][1]
            .to_string()
            .replace("port[1-24]", "port[1-200]");
        let pop = |index| {
            serde_json::from_str::<Value>(&frankfurt.replace("fra", &format!("city{index}")))
                .unwrap()
        };
        json!({"asn": model["asn"], "zones": model["zones"], "points_of_presence": (0..self.pops).map(pop).collect::<Value>()})
    }

    pub fn pop(self, index: usize) -> String {
        format!("city{}-1", index % self.pops)
    }

    pub fn cluster(self, index: usize) -> String {
        format!("{}-a", self.pop(index))
    }

    pub fn clusters(self) -> impl Iterator<Item = String> {
        (0..self.pops).map(move |index| self.cluster(index))
    }

    pub fn devices(self) -> impl Iterator<Item = DeviceName> {
        (0..self.pops).flat_map(|index| {
            ["edge", "access"].map(|role| format!("city{index}-{role}-1").parse().unwrap())
        })
    }
}

/// Raises both tenants' quotas so far that no order fails for lack of quota.
pub async fn lift_quotas(cloud: &Cloud) {
    for tenant in [cloud.clone(), cloud.as_stranger()] {
        tenant
            .set_quotas(json!({"trunks": 10_000, "routingInstances": 10_000, "privateConnectionsPerTrunk": 10_000,
                               "networks": 100_000, "unfinishedOperations": 100_000}))
            .await;
    }
}
