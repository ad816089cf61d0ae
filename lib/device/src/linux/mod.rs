//! Linux routers: iproute2 for links, routes and policers, and FRR for BGP, BFD and static routes.

mod driver;
mod frr;
mod kernel;
mod links;
mod police;
mod render;
mod text;

pub(crate) use driver::LinuxDriver;
pub(crate) use render::route_table;
use text::{Kind, Text};
use trunkline_domain::{config::ClusterConfig, inventory::Device, peering::HIDDEN};

use crate::renderer::{Patch, Renderer};

/// Starts the name of every link, VRF and filter that Trunkline owns.
const OWNED: &str = "tl-";

const IP: &str = "ip";
const SYSCTL: &str = "sysctl";
const TC: &str = "tc";
const VTYSH: &str = "vtysh";
/// FRR forgets a VRF only once it has seen the kernel's go, so this batch is tried until it has.
const VTYSH_RETRIED: &str = "vtysh, retried";

pub(crate) struct Linux;

impl Renderer for Linux {
    fn render(&self, config: &ClusterConfig, device: &Device) -> String {
        render::device(config, device)
    }

    fn diff(&self, device: &Device, running: &str, target: &str) -> Patch {
        let mut patch = Patch::default();
        if running != target {
            let running = Text::parse(running, device);
            let target = Text::parse(target, device);
            // Peers are told of a removal while the links to them still exist.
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
        text::owned(target, device) + &text::foreign(running, device)
    }

    /// A reboot takes every link with it, and a restart of `bgpd` every BGP instance.
    fn was_wiped(&self, device: &Device, running: &str, target: &str) -> bool {
        let running = Text::parse(running, device);
        let target = Text::parse(target, device);
        let has = |text: &Text, kind| text.all(kind).any(|(header, _)| header.contains(OWNED));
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
