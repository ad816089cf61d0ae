//! Reads the prefixes that tenants announce from the kernel's route tables. FRR is not asked,
//! because it would print kilobytes for each prefix.

use std::collections::HashMap;

use trunkline_domain::telemetry::{LinkState, Place, Watchlist};

use crate::linux::route_table;

/// For each address family: its name in `show.sh`, its default route, and the length that `ip`
/// leaves off a host route.
const FAMILIES: [(&str, &str, u8); 2] = [("4", "0.0.0.0/0", 32), ("6", "::/0", 128)];

/// The received prefixes, keyed by the link that their routes point to.
pub struct Received(HashMap<String, Vec<String>>);

/// Returns the commands that show the received routes. They read only the connections' own tables,
/// because the router's main table may hold the whole Internet.
pub fn commands(list: &Watchlist) -> String {
    let mut ipv4_tables = String::new();
    let mut ipv6_tables = String::new();
    for link in &list.links {
        if let Place::Connection {
            handoff_vlan, ipv6, ..
        } = link.place
        {
            let table = format!(" {}", route_table(handoff_vlan));
            ipv4_tables += &table;
            ipv6_tables.extend(ipv6.map(|_| table));
        }
    }
    format!("show_received 4{ipv4_tables}\nshow_received 6{ipv6_tables}\n")
}

impl Received {
    /// Reads lines like `192.168.1.0/24 nhid 12 via 10.9.0.2 dev tl-c1000 metric 20`.
    pub fn parse(sections: &HashMap<&str, &str>) -> Self {
        let mut by_link = HashMap::<_, Vec<_>>::new();
        for (family, default_route, host_length) in FAMILIES {
            let routes = sections.get(&*format!("received {family}")).unwrap_or(&"");
            for line in routes.lines() {
                let mut words = line.split(' ');
                let prefix = match words.next().unwrap_or_default() {
                    "default" => default_route.to_owned(),
                    prefix if prefix.contains('/') => prefix.to_owned(),
                    host => format!("{host}/{host_length}"),
                };
                if let Some(link) = words.skip_while(|word| *word != "dev").nth(1) {
                    by_link.entry(link.to_owned()).or_default().push(prefix);
                }
            }
        }
        Self(by_link)
    }

    /// Adds a link's received prefixes to its state. If there are none, the state is left alone,
    /// because reading the table may have failed. The sessions' prefix counts then decide.
    pub fn add_to(&self, link: &str, state: &mut LinkState) {
        if let Some(prefixes) = self.0.get(link) {
            state.set_received(prefixes.iter().map(String::as_str));
        }
    }
}
