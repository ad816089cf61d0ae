//! The BFD profiles that hold a connection's timers, where those are not FRR's default.
//!
//! FRR keeps all profiles in one `bfd` section, which Trunkline shares with the operator. In
//! Trunkline's text, each of its profiles is a stanza of its own, with all three timers.

use trunkline_domain::{peering::BfdTimers, put};

use super::{
    OWNED_PREFIX,
    text::{Kind, Stanzas},
};

const TIMERS: [&str; 3] = ["detect-multiplier", "transmit-interval", "receive-interval"];

/// Returns `None` for the default timers, which need no profile.
pub fn profile_name(timers: BfdTimers) -> Option<String> {
    let name = || format!("tl-{}x{}", timers.interval_ms, timers.multiplier);
    (timers != BfdTimers::DEFAULT).then(name)
}

pub fn write_profile(out: &mut String, timers: BfdTimers) {
    if let Some(name) = profile_name(timers) {
        put!(
            out,
            "bfd profile {name}\n{}exit",
            timer_lines(timers).concat()
        );
    }
}

/// Returns Trunkline's profiles in FRR's running config, in the form that `write_profile` writes.
pub fn profiles_in(shown: &str) -> String {
    let mut out = String::new();
    let section = shown.split_once("\nbfd\n").map_or("", |(_, rest)| rest);
    let mut lines = section.lines().take_while(|line| line.starts_with(' '));
    while let Some(line) = lines.next() {
        let name = line.strip_prefix(" profile ");
        let Some(name) = name.filter(|name| name.starts_with(OWNED_PREFIX)) else {
            continue;
        };
        let settings = lines.by_ref().take_while(|line| line.starts_with("  "));
        // FRR does not print a timer that has its default.
        let mut own_lines = timer_lines(BfdTimers::DEFAULT).to_vec();
        for setting in settings.map(str::trim) {
            match TIMERS.iter().position(|timer| setting.starts_with(timer)) {
                Some(index) => own_lines[index] = format!(" {setting}\n"),
                None => own_lines.push(format!(" {setting}\n")),
            }
        }
        put!(out, "bfd profile {name}\n{}exit", own_lines.concat());
    }
    out
}

/// Returns the commands that create the missing profiles, and that undo hand edits to the others.
pub fn configure(running: &Stanzas, target: &Stanzas) -> Vec<String> {
    let mut commands = Vec::new();
    for (header, new, old) in target.paired_with(running, Kind::BfdProfile) {
        if Some(new) == old {
            continue;
        }
        commands.push(header.trim_start_matches("bfd").to_owned());
        // A timer cannot be removed, and the new value replaces it.
        let is_timer = |text: &str| TIMERS.iter().any(|timer| text.starts_with(timer));
        for stale in old.unwrap_or_default().lines() {
            if !is_timer(stale.text) {
                commands.push(format!("  no {}", stale.text));
            }
        }
        commands.extend(new.lines().iter().map(|line| format!("  {}", line.text)));
        commands.push(" exit".to_owned());
    }
    in_bfd_section(commands)
}

/// Returns the commands that remove the profiles which no session uses any more.
pub fn remove_unused(running: &Stanzas, target: &Stanzas) -> Vec<String> {
    let profiles = running.paired_with(target, Kind::BfdProfile);
    let unused = profiles.filter(|(_, _, new)| new.is_none());
    let removal = |header: &str| format!(" no{}", header.trim_start_matches("bfd"));
    in_bfd_section(unused.map(|(header, ..)| removal(header)).collect())
}

fn timer_lines(timers: BfdTimers) -> [String; 3] {
    let values = [timers.multiplier, timers.interval_ms, timers.interval_ms];
    std::array::from_fn(|index| format!(" {} {}\n", TIMERS[index], values[index]))
}

fn in_bfd_section(mut commands: Vec<String>) -> Vec<String> {
    if !commands.is_empty() {
        commands.insert(0, "bfd".to_owned());
        commands.push("exit".to_owned());
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_reads_back_as_it_was_written_and_the_operators_is_left_out() {
        let shown = "!\nbfd\n profile core\n  detect-multiplier 9\n exit\n !\n \
                     profile tl-300x5\n  detect-multiplier 5\n exit\n !\nexit\n!\nend\n";
        let mut written = String::new();
        let timers = BfdTimers {
            interval_ms: 300,
            multiplier: 5,
        };
        write_profile(&mut written, timers);
        assert_eq!(profiles_in(shown), written);
    }
}
