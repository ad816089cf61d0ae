//! Writes a program's manual pages, from the same definition as its `--help`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Command;
use clap_mangen::Man;

#[derive(clap::Args)]
pub struct ManPages {
    /// It is created if it is missing
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

impl ManPages {
    /// Writes one page for the program, and one for each of its commands at any depth.
    pub fn write(&self, program: Command) -> anyhow::Result<()> {
        let version = program.get_version().unwrap_or_default();
        let source = format!("Trunkline {version}");
        // Building gives each command its full name, and the flags that it inherits.
        let mut program = program.disable_help_subcommand(true);
        program.build();
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(&program, &source, &self.folder))
            .with_context(|| format!("cannot write to {}", self.folder.display()))
    }
}

fn write_pages(command: &Command, source: &str, folder: &Path) -> std::io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    Man::new(command.clone())
        .title(name.to_uppercase())
        // An empty date must be in quotes, or else roff takes the source for the date.
        .date("\"\"")
        .source(source)
        .manual("Trunkline manual")
        .generate_to(folder)?;
    command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
        .try_for_each(|subcommand| write_pages(subcommand, source, folder))
}
