//! Runs the tutorial's commands, exactly as the manual prints them.

use rustix::process::Signal;
use trunkline::local::Process;
use trunkline_tests::{program, run_to_end};

#[tokio::test]
async fn every_command_of_the_tutorial_works() {
    let dir = tempfile::tempdir().unwrap();
    let mut dev = program("trunkline");
    std::fs::create_dir(dir.path().join("target")).unwrap();
    std::os::unix::fs::symlink(
        std::path::Path::new(dev.get_program()).parent().unwrap(),
        dir.path().join("target/debug"),
    )
    .unwrap();
    dev.args(["dev", "--demo", "--listen=127.0.0.1:0"])
        .current_dir(&dir);
    let mut dev = Process::spawn(dev, &dir.path().join("log"), Signal::TERM).unwrap();
    dev.wait_for_output("Press Ctrl-C").await.unwrap();

    let (page, _) = include_str!("../../../docs/tutorial.md")
        .split_once("## `trunkline dev`")
        .unwrap();
    let tutorial: String = page
        .split("```sh")
        .skip(1)
        .map(|block| block.split_once("```").unwrap().0)
        .collect();
    let more = "cd target
        id=$(trunkline demo unreachable | sed -n 's/.*ordered: operation //p')
        until trunkline operation steps $id | grep 'waitingFor: .* unreachable'; do :; done
        trunkline demo heal
        trunkline operation wait $id
        trunkline completions bash >completions && . ./completions && complete -p trunkline";
    let mut shell = std::process::Command::new("bash");
    shell
        .args([
            "-ec",
            &format!("export PATH=$PWD/target/debug:$PATH\n{tutorial}{more}"),
        ])
        .current_dir(&dir)
        .env_clear()
        .env("PATH", "/usr/bin:/bin");
    let (code, output) = run_to_end(shell).await;
    assert_eq!(code, 0, "{output}");
    for part in [
        "Amsterdam",
        "schedule_port      port1 on",
        "capacity: 1G",
        "prefixLimit: 500",
        "month: ",
        "refused this change",
        "peerBgpAsn: 4200000667",
    ] {
        assert!(output.contains(part), "{part} is not in:\n{output}");
    }
}
