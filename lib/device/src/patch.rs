//! The commands that change one device, grouped by the program that runs them.

use std::fmt;

/// Commands in the order in which they must run. A patch may hold BGP keys, so it has no `Debug`.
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
    /// Appends commands, adding them to the last batch if that batch is for the same program.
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
