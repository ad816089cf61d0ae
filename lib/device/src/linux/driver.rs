//! Reads and writes a Linux router over SSH, by calling the functions of `device.sh` there.

use std::collections::{BTreeMap, HashSet};

use async_trait::async_trait;
use trunkline_domain::{
    inventory::{Device, DeviceRole},
    marker::{Fence, Marker},
    survey::Survey,
};

use super::{
    IP, Linux, VTYSH, VTYSH_RETRIED, bfd, frr_versions,
    hand_built::{after_boot, without_hand_built_ports},
    kernel,
    links::ENABLE_IPV6,
    text,
};
use crate::{
    Failure,
    driver::{Change, Driver, RunningConfig, UNKNOWN_COMMAND},
    patch::{Batch, Patch},
    renderer::Renderer,
    ssh::Ssh,
    tape::{Exchange, Tape},
};

const FUNCTIONS: &str = include_str!("device.sh");
const RESTORE: &str = include_str!("restore.sh");
const RESTORE_UNIT: &str = include_str!("trunkline-restore.service");
const LOG_COMMANDS: &str = "log commands";
// The exit statuses of `device.sh`.
const REJECTED: i32 = 70;
const FENCED: i32 = 71;
const NOT_READY: i32 = 72;

pub(crate) struct LinuxDriver {
    ssh: Ssh,
    tape: Tape,
}

impl LinuxDriver {
    pub fn new(ssh: Ssh, tape: Tape) -> Self {
        Self { ssh, tape }
    }

    /// Runs commands after the functions of `device.sh`, on the device or from the tape.
    async fn exchange(&self, device: &Device, commands: &str) -> Result<Exchange, Failure> {
        if self.tape.is_playing() {
            let played = self.tape.play(commands, |text| Linux.redact(text));
            return played.map_err(|message| Failure::unreachable(device, message));
        }
        let script = format!("role={}\n{FUNCTIONS}{commands}", device.role);
        let output = self.ssh.run(device, &script).await?;
        let exchange = Exchange {
            sent: commands.to_owned(),
            received: String::from_utf8_lossy(&output.stdout).into_owned(),
            errors: String::from_utf8_lossy(&output.stderr).into_owned(),
            status: output.status.code(),
        };
        self.tape.record(|| exchange.clone());
        Ok(exchange)
    }

    /// Runs commands under the device's lock, and returns what they print.
    async fn run_locked(&self, device: &Device, commands: &str) -> Result<String, Failure> {
        self.run(device, &format!("lock\n{commands}")).await
    }

    /// Runs commands, and returns what they print.
    async fn run(&self, device: &Device, commands: &str) -> Result<String, Failure> {
        let exchange = self.exchange(device, commands).await?;
        let stdout = exchange.received;
        let stderr = Linux.redact(&exchange.errors);
        let errors = stderr
            .lines()
            .filter(|line| !line.is_empty())
            .take(20)
            .collect::<Vec<_>>()
            .join("\n");
        match exchange.status {
            Some(0) => Ok(stdout),
            Some(REJECTED) => Err(Failure::rejected(
                device,
                format!("The device refused the commands:\n{errors}"),
            )),
            Some(FENCED) => Err(Failure::fenced(
                device,
                parse_marker(device, last_line(&stdout))?.as_ref(),
            )),
            Some(NOT_READY) => Err(Failure::unreachable(device, errors)),
            other => {
                let status = other.unwrap_or_default();
                let advice =
                    "The agent must log in as root, or as a user who may run `sudo -n sh`.";
                Err(Failure::unreachable(
                    device,
                    format!("A command failed (exit status: {status}). {advice}\n{errors}"),
                ))
            }
        }
    }
}

#[async_trait]
impl Driver for LinuxDriver {
    /// The new marker is computed here and written with a compare-and-set, so that the shell script
    /// does not need its own copy of the rule in `Fence::raise`.
    async fn fence(
        &self,
        device: &Device,
        fence: &Fence,
        claim: bool,
    ) -> Result<Option<Marker>, Failure> {
        let mut commands = String::new();
        for _ in 0..10 {
            let script = format!("finish_boot\nlock\n{commands}echo \"$marker\"");
            let printed = self.run(device, &script).await?;
            let found = parse_marker(device, last_line(&printed))?;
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

    async fn read(&self, device: &Device) -> Result<RunningConfig, Failure> {
        let commands = if device.role == DeviceRole::Edge {
            "show_kernel\nshow_frr"
        } else {
            "show_kernel"
        };
        let printed = format!("\n{}", self.run_locked(device, commands).await?);
        let sections: BTreeMap<_, _> = printed
            .split("\n@")
            .skip(1)
            .map(|section| section.split_once('\n').unwrap_or((section, "")))
            .collect();
        let section = |name| sections.get(name).copied().unwrap_or_default();

        let shown = kernel::KernelOutput {
            links: section("links"),
            routes: section("routes"),
            ipv6_routes: section("routes6"),
            bridge_vlans: section("bridge"),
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
        let frr = section("frr");
        text += &frr_versions::as_rendered(frr, &text::owned(frr, device));
        text += &bfd::profiles_in(frr);
        Ok(RunningConfig {
            text,
            marker: parse_marker(device, section("marker"))?,
            settings: Survey {
                unsafe_settings: unsafe_settings(section("l3mdev"), frr),
                cannot_track_routes: frr_versions::cannot_track_routes(frr),
                ..Survey::default()
            },
        })
    }

    async fn diff(&self, device: &Device, running: &str, target: &str) -> Result<Patch, Failure> {
        Ok(Linux.diff(device, running, target))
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
        let batches = patch.batches.iter().map(batch_script).collect::<String>()
            + "teach_addresses\nnote_configured\n";
        let mut check = String::new();
        if enables_ipv6(patch) {
            check += &format!("need_ipv6 {REJECTED}\n");
        }
        if adds_tracked_route(patch) {
            check += "need_static_bfd\n";
        }
        let installation = &fence.installation;
        let epoch = fence.epoch;
        let marker = marker_line(&fence.marker(change.version));
        self.run_locked(
            device,
            &format!("admit '{installation} {epoch}'\n{check}{batches}mark '{marker}'"),
        )
        .await
        .map(|_| None)
    }

    async fn replace_marker(
        &self,
        device: &Device,
        fence: &Fence,
        marker: Option<&Marker>,
    ) -> Result<(), Failure> {
        let replace = match marker {
            Some(marker) => format!("mark '{}'", marker_line(marker)),
            None => "rm $state/marker".to_owned(),
        };
        let commands = format!("admit '{} {}'\n{replace}", fence.installation, fence.epoch);
        self.run_locked(device, &commands).await.map(drop)
    }

    fn saves_with_each_commit(&self) -> bool {
        false
    }

    async fn save(
        &self,
        device: &Device,
        fence: &Fence,
        running: &str,
        target: &str,
    ) -> Result<(), Failure> {
        let script = restore_script(device, running, target);
        let commands = format!(
            "admit '{} {}'\n[ -e $state/restore ] || note_configured\nkeep $state/restore 600 <<'FILE'\n{script}FILE\nrun_at_boot <<'FILE'\n{RESTORE_UNIT}FILE",
            fence.installation, fence.epoch
        );
        self.run_locked(device, &commands).await.map(drop)
    }
}

/// Returns a patch that the router refuses.
pub fn unknown_command() -> Patch {
    let mut patch = Patch::default();
    patch.push(IP, vec![UNKNOWN_COMMAND.to_owned()]);
    patch
}

/// Returns what a script printed, without the operator's own part of FRR's config. That part may
/// hold secrets of any kind.
pub fn for_report(device: &Device, printed: &str) -> String {
    let Some((kernel, frr)) = printed.split_once("@frr\n") else {
        return Linux.redact(printed);
    };
    let is_needed = |line: &&str| line.starts_with("frr version ") || *line == LOG_COMMANDS;
    let needed: String = frr
        .lines()
        .filter(is_needed)
        .flat_map(|line| [line, "\n"])
        .collect();
    let owned = Linux.redact(&text::owned(frr, device));
    format!("{kernel}@frr\n{needed}{owned}")
}

/// `l3mdev` has the path of each such kernel setting that is on, and `frr` is FRR's running config.
fn unsafe_settings(l3mdev: &str, frr: &str) -> Vec<String> {
    let names = l3mdev.lines().filter_map(|path| path.rsplit_once('/'));
    let open = names.map(|(_, name)| {
        format!("Tenants can reach the router's own services. Set net.ipv4.{name}=0.")
    });
    let logs_keys = frr.lines().any(|line| line == LOG_COMMANDS).then(|| {
        format!("FRR would log the tenants' BGP keys. Remove `{LOG_COMMANDS}` from its config.")
    });
    open.chain(logs_keys).collect()
}

/// Returns a shell script that brings the router to `target` after a boot, without an agent.
fn restore_script(device: &Device, running: &str, target: &str) -> String {
    let device = &*without_hand_built_ports(device, &[running]);
    let patch = Linux.diff(device, &after_boot(running), target);
    let (frr, links): (Vec<_>, Vec<_>) = patch
        .batches
        .iter()
        .partition(|batch| batch.program == VTYSH);
    let frr: String = frr.into_iter().map(batch_script).collect();
    let links: String = links.into_iter().map(batch_script).collect();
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

fn adds_tracked_route(patch: &Patch) -> bool {
    let mut commands = patch.batches.iter().flat_map(|batch| &batch.commands);
    commands.any(|command| command.starts_with(" ip route ") && command.contains(" bfd"))
}

/// Returns a patch that makes a real change and then undoes it, to test that the router accepts
/// changes.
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

/// Returns the shell commands that run one batch. Commands that add addresses run last, once zebra
/// has heard of the new links.
///
/// The here-document is safe: the shell expands nothing in a quoted one, and no command is the bare
/// word `END`.
fn batch_script(batch: &Batch) -> String {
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
    // A link gets its link-local IPv6 address as it comes up, and BGP needs zebra to know that
    // address too. So bringing such a link up counts as adding an address.
    let with_ipv6 = added.filter(|(address, _)| address.contains(':'));
    let up_commands: HashSet<_> = with_ipv6
        .map(|(_, link)| format!("link set dev {link} up"))
        .collect();
    let adds_address =
        |command: &&str| command.starts_with("address add ") || up_commands.contains(*command);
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

/// Returns the last line of a script's output, because a login script may print lines before it.
fn last_line(printed: &str) -> &str {
    printed.lines().next_back().unwrap_or_default()
}

fn marker_line(marker: &Marker) -> String {
    format!(
        "{} {} {}",
        marker.installation, marker.epoch, marker.version
    )
}

/// Parses what `marker_line` writes. An empty line means that the device has no marker.
fn parse_marker(device: &Device, line: &str) -> Result<Option<Marker>, Failure> {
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
