//! What each device model must know about its own config text, and the patches that come of it.

use std::fmt;

use trunkline_domain::{
    config::ClusterConfig,
    inventory::{Device, Model},
};

use crate::{linux::Linux, vendor::dialect};

/// The part of a device's config that Trunkline owns, keys included.
pub fn render(config: &ClusterConfig, device: &Device) -> String {
    renderer(device).render(config, device)
}

/// The commands, keys included, that bring a device with this text to the config. Empty if it is there already.
/// For a vendor's model they are the lines that differ: [`Devices::commands`](crate::Devices::commands) asks Annet.
pub fn patch(config: &ClusterConfig, device: &Device, running: &str) -> String {
    renderer(device)
        .diff(device, running, &render(config, device))
        .to_string()
}

/// The commands that put the config on a blank device, with keys redacted. A vendor's config is its own commands.
pub fn preview(config: &ClusterConfig, device: &Device) -> String {
    let commands = if device.model == Model::Linux {
        patch(config, device, "")
    } else {
        render(config, device)
    };
    renderer(device).redact(&commands)
}

pub(crate) trait Renderer: Sync {
    fn render(&self, config: &ClusterConfig, device: &Device) -> String;

    /// Sees only what Trunkline owns, in either text.
    fn diff(&self, device: &Device, running: &str, target: &str) -> Patch;

    /// The text of a device after `diff(running, target)`: the owned part of `target`, and the rest of `running`.
    fn merge(&self, device: &Device, running: &str, target: &str) -> String;

    /// Whether a restart, and not a person, is why `running` differs from `target`. A device that saves its config
    /// loses nothing.
    fn was_wiped(&self, _device: &Device, _running: &str, _target: &str) -> bool {
        false
    }

    /// Hides the keys in commands, and in a device's echo of them.
    fn redact(&self, text: &str) -> String;
}

pub(crate) fn renderer(device: &Device) -> &'static dyn Renderer {
    match device.model {
        Model::Linux => &Linux,
        Model::Vendor(series, _) => dialect(series.vendor),
    }
}

pub(crate) fn redacted(device: &Device, patch: &Patch) -> String {
    renderer(device).redact(&patch.to_string())
}

/// Commands in the order in which they must run. It holds keys, and so has no `Debug`.
#[derive(Default)]
pub(crate) struct Patch {
    pub batches: Vec<Batch>,
}

pub(crate) struct Batch {
    /// The program on the device that takes these commands.
    pub program: &'static str,
    pub commands: Vec<String>,
}

impl Patch {
    pub fn push(&mut self, program: &'static str, commands: Vec<String>) {
        match self.batches.last_mut() {
            _ if commands.is_empty() => {}
            Some(last) if last.program == program => last.commands.extend(commands),
            _ => self.batches.push(Batch { program, commands }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }
}

impl fmt::Display for Patch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.batches
            .iter()
            .try_for_each(|batch| writeln!(f, "# {}\n{}", batch.program, batch.commands.join("\n")))
    }
}
