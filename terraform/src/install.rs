//! Copies the provider into a filesystem mirror, where Terraform finds it without a registry.

use std::{env, fs, path::PathBuf};

use anyhow::Context;

/// Terraform wants a host's name in every address. It never contacts the host of a provider that it
/// finds in the user's own mirror.
const SOURCE: &str = "terraform.local/trunkline/trunkline";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Installs this program, and returns what to tell the user.
pub fn install(mirror: Option<PathBuf>) -> anyhow::Result<String> {
    let mirror = mirror
        .or_else(|| Some(env::home_dir()?.join(".terraform.d/plugins")))
        .context("there is no home folder; name a folder with --mirror")?;
    let folder = mirror.join(SOURCE).join(VERSION).join(go_platform());
    let target = folder.join(format!("terraform-provider-trunkline_v{VERSION}"));
    let copy = || {
        fs::create_dir_all(&folder)?;
        // Renaming a whole copy works even while Terraform runs the program that it replaces.
        let draft = tempfile::NamedTempFile::new_in(&folder)?;
        fs::copy(env::current_exe()?, &draft)?;
        draft.into_temp_path().persist(&target)?;
        std::io::Result::Ok(())
    };
    copy().with_context(|| format!("cannot write {}", target.display()))?;
    Ok(format!(
        "Installed {}\n\nUse it with:\n\n  terraform {{\n    required_providers {{\n      \
         trunkline = {{ source = \"{SOURCE}\", version = \"{VERSION}\" }}\n    }}\n  }}\n",
        target.display()
    ))
}

/// Returns this machine's platform by Go's names, such as `linux_amd64`.
fn go_platform() -> String {
    let system = match env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let processor = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    format!("{system}_{processor}")
}
