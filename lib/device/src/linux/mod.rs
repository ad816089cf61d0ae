//! Configures Linux routers. iproute2 handles links, routes and policers, and FRR handles BGP, BFD
//! and static routes.

mod bfd;
mod driver;
mod frr;
mod frr_versions;
mod hand_built;
mod kernel;
mod limit;
mod links;
mod police;
mod render;
mod route_filters;
mod routing;
mod sources;
mod text;
mod trunk_links;

pub(crate) use driver::{LinuxDriver, for_report, unknown_command};
use hand_built::without_hand_built_ports;
pub(crate) use render::route_table;
pub(crate) use routing::handoff_link;
use text::{Kind, Stanzas};
use trunkline_domain::{
    config::{ClusterConfig, Topology},
    inventory::Device,
    peering::HIDDEN,
};

use crate::{hand_built::Finding, patch::Patch, renderer::Renderer};

/// The start of the name of every link, VRF and filter that Trunkline owns.
const OWNED_PREFIX: &str = "tl-";

// The programs that run a patch's batches.
const IP: &str = "ip";
const SYSCTL: &str = "sysctl";
const TC: &str = "tc";
const VTYSH: &str = "vtysh";
/// FRR can delete a VRF only after it has seen the kernel's VRF disappear, so this kind of batch is
/// retried until then.
const VTYSH_RETRIED: &str = "vtysh, retried";

pub(crate) struct Linux;

impl Renderer for Linux {
    fn render(&self, config: &ClusterConfig, device: &Device) -> String {
        render::device(config, device)
    }

    fn diff(&self, device: &Device, running: &str, target: &str) -> Patch {
        let mut patch = Patch::default();
        if running != target {
            let device = &*without_hand_built_ports(device, &[running, target]);
            let running = Stanzas::parse(running, device);
            let target = Stanzas::parse(target, device);
            // Withdrawals come first, so that peers hear of them while the links to those peers
            // still exist.
            patch.push(VTYSH, frr::withdraw(&running, &target));
            links::diff(&running, &target, &mut patch);
            patch.push(VTYSH, frr::configure(&running, &target));
            patch.push(VTYSH_RETRIED, frr::forget_vrfs(&running, &target));
        }
        patch
    }

    fn merge(&self, device: &Device, running: &str, target: &str) -> String {
        if running == target {
            return target.to_owned();
        }
        let device = &*without_hand_built_ports(device, &[running, target]);
        text::owned(target, device) + &text::foreign(running, device)
    }

    fn owned(&self, device: &Device, text: &str) -> String {
        text::owned(text, &without_hand_built_ports(device, &[text]))
    }

    fn hand_built(&self, topology: &Topology, device: &Device, running: &str) -> Vec<Finding> {
        hand_built::findings(topology, device, running)
    }

    fn release_mark(&self) -> &'static str {
        " description trunkline"
    }

    fn release_changes(&self) -> &'static str {
        r"description |source |set \S*community none|neighbor \S+ enforce-first-as|ip prefix-list tl-unroutable "
    }

    /// A reboot removes every link, and a restart of `bgpd` removes every BGP instance.
    fn was_wiped(&self, device: &Device, running: &str, target: &str) -> bool {
        let running = Stanzas::parse(running, device);
        let target = Stanzas::parse(target, device);
        let has = |text: &Stanzas, kind| {
            text.of_kind(kind)
                .any(|(header, _)| header.contains(OWNED_PREFIX))
        };
        [Kind::Link, Kind::Router]
            .into_iter()
            .any(|kind| has(&target, kind) && !has(&running, kind))
    }

    fn redact(&self, text: &str) -> String {
        let hide = |line: &str| match line.split_once(" password ") {
            Some((command, _)) => format!("{command} password {HIDDEN}\n"),
            None => format!("{line}\n"),
        };
        text.lines().map(hide).collect()
    }
}
