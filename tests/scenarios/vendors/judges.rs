//! Has the EOS texts judged by pyavd, which Arista publishes and which shares no code with the
//! renderer. `tests/judges/README.md` says how to run the judge for Junos.

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;
use trunkline_device::render;

use super::{live::everything, real_network::with_every_part, *};

#[test]
fn pyavd_accepts_the_eos_texts_and_notices_a_mistake() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let dir = TempDir::new().unwrap();
    let judge = |texts: &[String]| {
        let mut command = Command::new(root.join(".venv/bin/python"));
        command.arg(root.join("tests/judges/eos.py"));
        for (index, text) in texts.iter().enumerate() {
            let path = dir.path().join(format!("{index}.config"));
            fs::write(&path, text).unwrap();
            command.arg(path);
        }
        let output = command.output().expect("run scripts/setup test");
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), printed)
    };
    let mut on_partner = everything(ARISTA);
    connection(&mut on_partner, "private").trunk = parse("t103");
    let configs = [
        ARISTA.empty(),
        everything(ARISTA),
        on_partner,
        with_every_part(ARISTA),
    ];
    let texts = configs.map(|config| render(&config, &ARISTA.device()));
    let (passed, printed) = judge(&texts);
    assert!(passed, "{printed}");
    // pyavd has no key for a class that matches a MAC access list.
    let mut unjudged = printed
        .lines()
        .filter(|line| line.contains("unjudged, since"));
    assert!(
        unjudged.all(|line| line.contains("match mac access-group")),
        "{printed}"
    );

    let (passed, printed) = judge(&[texts[1].replace("dot1q-tunnel", "dot1q-tunel")]);
    assert!(!passed && printed.contains("dot1q-tunel"), "{printed}");
}
