//! Reads and writes a Linux router over SSH. `device.sh` is the half that runs there.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use trunkline_domain::{
    inventory::{Device, DeviceRole},
    marker::{Fence, Marker},
};

use super::{IP, Linux, VTYSH, VTYSH_RETRIED, kernel, links::ENABLE_IPV6, text};
use crate::{
    Failure,
    driver::{Change, Driver, Reading},
    renderer::{Batch, Patch, Renderer},
    ssh::Ssh,
};

const FUNCTIONS: &str = include_str!("device.sh");
const RESTORE: &str = include_str!("restore.sh");
const RESTORE_UNIT: &str = include_str!("trunkline-restore.service");
const REJECTED: i32 = 70;
const FENCED: i32 = 71;
const NOT_READY: i32 = 72;

pub(crate) struct LinuxDriver {
    ssh: Ssh,
}

impl LinuxDriver {
    pub fn new(ssh: Ssh) -> Self {
        Self { ssh }
    }

    /// Runs commands under the device's lock, and returns what they print.
    async fn locked(&self, device: &Device, commands: &str) -> Result<String, Failure> {
        self.run(device, &format!("lock\n{commands}")).await
    }

    async fn run(&self, device: &Device, commands: &str) -> Result<String, Failure> {
        let output = self
            .ssh
            .run(
                device,
                &format!("role={}\n{FUNCTIONS}{commands}", device.role),
            )
            .await?;
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let stderr = Linux.redact(&String::from_utf8_lossy(&output.stderr));
        let said = stderr
            .lines()
            .filter(|line| !line.is_empty())
            .take(20)
            .collect::<Vec<_>>()
            .join("\n");
        match output.status.code() {
            Some(0) => Ok(stdout),
            Some(REJECTED) => Err(Failure::rejected(
                device,
                format!("The device refused the commands:\n{said}"),
            )),
            Some(FENCED) => Err(Failure::fenced(
                device,
                read_marker(device, last_line(&stdout))?.as_ref(),
            )),
            Some(NOT_READY) => Err(Failure::unreachable(device, said)),
            _ => {
                let advice =
                    "The agent must log in as root, or as a user who may run `sudo -n sh`.";
                Err(Failure::unreachable(
                    device,
                    format!("A command failed ({}). {advice}\n{said}", output.status),
                ))
            }
        }
    }
}

#[async_trait]
impl Driver for LinuxDriver {
    /// A compare-and-set, so that the rule for raising is written only once.
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure> {
        let mut commands = String::new();
        for _ in 0..10 {
            let printed = self
                .run(
                    device,
                    &format!("finish_boot\nlock\n{commands}echo \"$marker\""),
                )
                .await?;
            let found = read_marker(device, last_line(&printed))?;
            let raised = fence.raise(found.clone());
            if found.as_ref().map_or(!claim, |found| *found == raised) {
                return Ok(found);
            }
            let found = found.as_ref().map(marker_line).unwrap_or_default();
            commands = format!(
                "[ \"$marker\" != '{found}' ] || mark '{}'\n",
                marker_line(&raised)
            );
        }
        Err(Failure::unreachable(
            device,
            "The device's marker keeps changing. Stop the other agent that writes it.",
        ))
    }

    async fn read(&self, device: &Device) -> Result<Reading, Failure> {
        let commands = if device.role == DeviceRole::Edge {
            "show_kernel\nshow_frr"
        } else {
            "show_kernel"
        };
        let printed = format!("\n{}", self.locked(device, commands).await?);
        let sections: BTreeMap<_, _> = printed
            .split("\n@")
            .skip(1)
            .map(|section| section.split_once('\n').unwrap_or((section, "")))
            .collect();
        let section = |name| sections.get(name).copied().unwrap_or_default();

        let shown = kernel::Shown {
            links: section("links"),
            routes: section("routes"),
            ipv6_routes: section("routes6"),
            ipv6: section("ipv6")
                .lines()
                .filter_map(|path| path.rsplit('/').nth(1))
                .collect(),
            filters: sections
                .iter()
                .filter_map(|(name, body)| Some((name.strip_prefix("filters ")?, *body)))
                .collect(),
        };
        let mut text = kernel::stanzas(&shown, device).map_err(|error| {
            Failure::unreachable(
                device,
                format!("Cannot read what `ip -json` prints: {error}. Use iproute2 6.1 or later."),
            )
        })?;
        text.extend(
            text::owned(section("frr"), device)
                .split_inclusive('\n')
                .map(without_sequence_number),
        );
        Ok(Reading {
            text,
            marker: read_marker(device, section("marker"))?,
        })
    }

    async fn write(
        &self,
        device: &Device,
        fence: &Fence,
        change: &Change<'_>,
    ) -> Result<Option<String>, Failure> {
        let patch = if change.always_commit && change.patch.is_empty() {
            &probe(device)
        } else {
            change.patch
        };
        let batches = patch.batches.iter().map(invocation).collect::<String>()
            + "teach_addresses\nnote_configured\n";
        let check = if enables_ipv6(patch) {
            format!("need_ipv6 {REJECTED}\n")
        } else {
            String::new()
        };
        let installation = &fence.installation;
        let epoch = fence.epoch;
        let marker = marker_line(&fence.marker(change.version));
        self.locked(
            device,
            &format!("admit '{installation} {epoch}'\n{check}{batches}mark '{marker}'"),
        )
        .await
        .map(|_| None)
    }

    async fn save(&self, device: &Device, fence: &Fence, text: &str) -> Result<(), Failure> {
        let script = restore_script(device, text);
        let commands = format!(
            "admit '{} {}'\n[ -e $state/restore ] || note_configured\nkeep $state/restore 600 <<'FILE'\n{script}FILE\nrun_at_boot <<'FILE'\n{RESTORE_UNIT}FILE",
            fence.installation, fence.epoch
        );
        self.locked(device, &commands).await.map(drop)
    }
}

/// Gives a blank router this text, with no agent.
fn restore_script(device: &Device, text: &str) -> String {
    let patch = Linux.diff(device, "", text);
    let (frr, links): (Vec<_>, Vec<_>) = patch
        .batches
        .iter()
        .partition(|batch| batch.program == VTYSH);
    let [frr, links] =
        [frr, links].map(|batches| batches.into_iter().map(invocation).collect::<String>());
    let check = if enables_ipv6(&patch) {
        format!("need_ipv6 {NOT_READY}\n")
    } else {
        String::new()
    };
    format!(
        "role={}\n{FUNCTIONS}\n{RESTORE}\nadd_links() {{\n{check}{links}teach_addresses\n}}\n\nadd_frr() {{\n:\n{frr}}}\n\nrestore\n",
        device.role
    )
}

fn enables_ipv6(patch: &Patch) -> bool {
    patch
        .batches
        .iter()
        .flat_map(|batch| &batch.commands)
        .any(|command| command.ends_with(ENABLE_IPV6))
}

/// A real change that cancels itself out.
fn probe(device: &Device) -> Patch {
    let mut patch = Patch::default();
    patch.push(
        IP,
        vec![
            "link add name tl-probe type bridge".to_owned(),
            "link del dev tl-probe".to_owned(),
        ],
    );
    if device.role == DeviceRole::Edge {
        patch.push(
            VTYSH,
            vec![
                "ip prefix-list tl-probe deny any".to_owned(),
                "no ip prefix-list tl-probe".to_owned(),
            ],
        );
    }
    patch
}

/// The shell expands nothing in a quoted here-document, and no command is the bare word that ends it.
fn invocation(batch: &Batch) -> String {
    let function = match batch.program {
        VTYSH => "vtysh 1",
        VTYSH_RETRIED => "vtysh 25",
        program => program,
    };
    let run =
        |commands: Vec<&str>| format!("run_{function} <<'END'\n{}\nEND\n", commands.join("\n"));
    let added = batch
        .commands
        .iter()
        .filter_map(|command| command.strip_prefix("address add ")?.split_once(" dev "));
    // A link gets its link-local IPv6 address as it comes up, and BGP needs zebra to have heard of that one too.
    let with_ipv6 = added.filter(|(address, _)| address.contains(':'));
    let ups: HashSet<_> = with_ipv6
        .map(|(_, link)| format!("link set dev {link} up"))
        .collect();
    let adds_address =
        |command: &&str| command.starts_with("address add ") || ups.contains(*command);
    let (addresses, rest): (Vec<_>, _) = batch
        .commands
        .iter()
        .map(String::as_str)
        .partition(adds_address);
    if addresses.is_empty() {
        run(rest)
    } else {
        run(rest) + "await_zebra\n" + &run(addresses)
    }
}

/// FRR numbers prefix list entries itself. Leaving the numbers out means that no entry is ever renumbered.
fn without_sequence_number(line: &str) -> String {
    match line.splitn(6, ' ').collect::<Vec<_>>()[..] {
        [ip @ ("ip" | "ipv6"), "prefix-list", name, "seq", _, entry] => {
            format!("{ip} prefix-list {name} {entry}")
        }
        _ => line.to_owned(),
    }
}

/// A login script may print ahead of the commands.
fn last_line(printed: &str) -> &str {
    printed.lines().next_back().unwrap_or_default()
}

fn marker_line(marker: &Marker) -> String {
    format!(
        "{} {} {}",
        marker.installation, marker.epoch, marker.version
    )
}

fn read_marker(device: &Device, line: &str) -> Result<Option<Marker>, Failure> {
    let parse = || match line.split(' ').collect::<Vec<_>>()[..] {
        [installation, epoch, version] => Some(Marker {
            installation: installation.parse().ok()?,
            epoch: epoch.parse().ok()?,
            version: version.parse().ok()?,
        }),
        _ => None,
    };
    match parse() {
        None if !line.is_empty() => Err(Failure::unreachable(
            device,
            "The device's marker is damaged. Delete /var/lib/trunkline/marker.",
        )),
        marker => Ok(marker),
    }
}
