//! Tests reading the config file and the inventory in the forms in which people save them, and the
//! messages about a bad file.

use std::{path::Path, process::Command};

use trunkline::dev::EXAMPLE_INVENTORY;
use trunkline_config_file::{LoadedConfig, Sources, load, schema};
use trunkline_tests::{migration::Checkout, run_to_end};

use super::example;

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs");

fn read(checkout: &Checkout) -> Result<LoadedConfig, String> {
    let problems = |problems: trunkline_config_file::Problems| {
        problems
            .to_string()
            .replace(&format!("{}", checkout.path("").display()), "")
    };
    load(&checkout.path("config.yaml"), &mut Sources::default()).map_err(problems)
}

/// Makes these replacements in the example config file, and returns the faults that are reported
/// for it.
fn problems(edits: &[(&str, &str)]) -> Vec<String> {
    let checkout = example(None);
    edits.iter().for_each(|(old, new)| checkout.edit(old, new));
    read(&checkout)
        .err()
        .expect("the file is refused")
        .lines()
        .skip(1)
        .map(str::to_owned)
        .collect()
}

#[test]
fn both_files_mean_the_same_however_they_are_saved() {
    let checkout = example(None);
    let config = checkout.read("config.yaml");
    let expected = read(&checkout).unwrap().configs;
    let saved: [fn(&str) -> Vec<u8>; 7] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| {
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_be_bytes)
                .collect()
        },
        |text| text.replace('\n', "  \n").into(),
        |text| {
            text.replace("10GBASE-LR", "10gbase–lr")
                .replace(": ams-access", ": ams–access")
                .into()
        },
        |text| {
            text.replace("capacity:", "Capacity :")
                .replace("service_vlan", "SERVICE-VLAN")
                .replace("role: edge", "Role: EDGE")
                .into()
        },
        |text| {
            text.replace("4200000000", "64086.59904")
                .replace("64086.59905", "'4200000001'")
                .into()
        },
    ];
    for (index, save) in saved.iter().enumerate() {
        checkout.write("config.yaml", save(&config));
        checkout.write("inventory.yaml", save(EXAMPLE_INVENTORY));
        assert!(read(&checkout).unwrap().configs == expected, "form {index}");
    }
    checkout.write("office.key", "\u{feff}example-key\r\n");
    for (old, new) in [
        ("vlan: 10\n", "vlan: ' 10 '\n"),
        ("service_vlan: 100", "service_vlan: 0100"),
        ("service_vlan: 100", "service_vlan: 100.0"),
        ("10G", "10 Gbps"),
        ("10G", "10 gb/s"),
        ("10G", "10\u{a0}Gbps"),
        ("10G", "10000M"),
        ("2021-04-15", "2021/04/15"),
        ("[port1]", "[' Port1']"),
        ("device: ams-access-1", "device: AMS-ACCESS-1"),
        ("trunk: amsterdam", "trunk: Amsterdam"),
        ("trunk: amsterdam", "trunk: production/amsterdam"),
        ("zone-a", "Zone–A"),
        ("[s3]", "[CLOUD_SERVICE_S3]"),
        ("2021-03-01", "2021–03–01 00:00:00"),
        ("key: example-key", "key_file: office.key"),
    ] {
        checkout.write("config.yaml", &config);
        checkout.edit(old, new);
        assert!(read(&checkout).unwrap().configs == expected, "{new}");
    }
}

#[test]
fn a_name_or_a_key_that_looks_like_something_else_stays_text() {
    for key in ["007", "1e3", "0x1F", "no", "1_000", "12:30", "1.10"] {
        let checkout = example(None);
        checkout.write(
            "config.yaml",
            checkout
                .read("config.yaml")
                .replace("amsterdam", "no")
                .replace("example-key", key),
        );
        let wanted = read(&checkout).unwrap().wanted;
        assert!(
            wanted
                .estate
                .resources
                .values()
                .any(|resource| resource.name.as_str() == "no")
        );
        assert_eq!(
            wanted
                .keys
                .values()
                .map(|key| key.expose())
                .collect::<Vec<_>>(),
            [key; 2]
        );
    }
}

#[test]
fn no_beginning_of_a_file_passes_for_the_whole() {
    let checkout = example(None);
    let whole = checkout.read("config.yaml");
    for end in (0..whole.trim_end().len())
        .filter(|end| end % 13 == 0 || whole[*end..].starts_with(['\n', '.']))
    {
        checkout.write("config.yaml", &whole[..end]);
        assert!(read(&checkout).is_err(), "it passed with {end} bytes");
    }
    checkout.write("config.yaml", whole.split_once("  example-shop").unwrap().0);
    assert!(
        read(&checkout)
            .err()
            .unwrap()
            .contains("config.yaml:42:1: The file may be cut off.")
    );
    checkout.write("config.yaml", &whole);
    let start = EXAMPLE_INVENTORY.split_once("partners:").unwrap().0;
    checkout.write("inventory.yaml", start);
    let fault = format!(
        "inventory.yaml:{}:1: The file may be cut off.",
        start.lines().count()
    );
    assert!(read(&checkout).err().unwrap().contains(&fault));
    checkout.write("config.yaml", "");
    assert!(
        read(&checkout)
            .err()
            .unwrap()
            .contains("config.yaml:1:1: The document is empty.")
    );
}

#[test]
fn every_fault_is_told_at_once_with_its_place_and_a_fix() {
    let faults = problems(&[
        ("capacity: 10G", "capacity: 11G"),
        ("activated_at: 2021-04-15", "activated_at: 01/02/2021"),
        ("service_vlan: 300", "service_vlan: 301"),
        ("static_routes", "static_rutes"),
        ("trunk: frankfurt", "trunk: frankfrt"),
        (
            "zone-b: [10.129.0.0/24",
            "zone-b: [10.130.0.0/24, 10.129.0.1/24",
        ),
        ("ports: [partner1]", "ports: [partner2]"),
        ("peer_ip: 198.51.100.7", "peer_ip: 198.51.100.9"),
        ("64086.59905", "4200000000"),
    ]);
    let expected = [
        "config.yaml:11:9: capacity: 11G is more than the joint's 10000 Mbit/s. Use at most 10G.",
        "config.yaml:13:9: activated_at: \"01/02/2021\" is not a date. Write one like 2021-03-31",
        "config.yaml:17:9: service_vlan: The service VLAN 301 of fra-1-a is not in its pool. Use one of 100-199, 300,",
        "config.yaml:29:9: static_rutes: There is no field \"static_rutes\". Did you mean static_routes?",
        "config.yaml:30:7: static_rutes: There is no field",
        "config.yaml:32:9: trunk: There is no trunk \"example-corp/production/frankfrt\". Did you mean production/frankfurt?",
        "config.yaml:42:37: networks[\"production\"][\"zone-b\"][1]: 10.129.0.1/24 has host bits set. Use 10.129.0.0/24.",
        "config.yaml:47:9: ports: ams-access-2 has no port partner2. Add it to the inventory, or use one such as partner1.",
        "config.yaml:58:9: peer_ip: 198.51.100.9 is not in 198.51.100.6/31. Use 198.51.100.6 or 198.51.100.7.",
        "config.yaml:59:9: peer_asn: 4200000000 is the cloud's own ASN.",
    ];
    assert!(
        faults.len() == expected.len()
            && faults
                .iter()
                .zip(expected)
                .all(|(line, start)| line.starts_with(start)),
        "{faults:#?}"
    );

    let checkout = example(None);
    checkout.write(
        "inventory.yaml",
        EXAMPLE_INVENTORY.replace("name: ams-edge-2", "name: ams-edge-1"),
    );
    assert!(
        read(&checkout)
            .err()
            .unwrap()
            .contains("inventory.yaml:34:14: name: Device ams-edge-1 is already used at")
    );
}

#[test]
fn a_clash_names_both_holders() {
    let home = "example-corp/production";
    let trunks = "Both trunk example-corp/production/amsterdam and trunk example-shop/default/resold have the";
    let connections =
        format!("Both connection {home}/office and connection {home}/office-backup have");
    let on_one_switch = [
        ("ams-access-2", "ams-access-1"),
        ("partner1", "port1"),
        ("service_vlan: 120", "service_vlan: 100"),
    ];
    let faults = problems(
        &[
            &on_one_switch[..],
            &[("trunk: frankfurt", "trunk: amsterdam")],
        ]
        .concat(),
    )
    .join("\n");
    for clash in [
        format!("ports: {trunks} port ams-access-1/port1 of ams-1-a."),
        format!("service_vlan: {trunks} service VLAN 100 of ams-1-a."),
        format!("vlan: {connections} VLAN 10 on the same trunk."),
        format!("handoff_vlan: {connections} the hand-off VLAN 1000 of ams-1-a."),
    ] {
        assert!(faults.contains(&clash), "{clash}\n{faults}");
    }
}

#[test]
fn a_key_that_is_written_wrongly_is_neither_dropped_nor_quoted() {
    for line in [
        "key: #distinctive",
        "key: &distinctive",
        "key: *distinctive",
        "key: !distinctive",
        "key: [distinctive]",
        "key: 'distinctive?'",
        "key: \"*** hidden ***\"",
        "key distinctive: x",
        "key_env: distinctive",
        "key_file: distinctive",
        "key: distinctive\n        key_env: PATH",
    ] {
        let faults = problems(&[("key: example-key", line)]).join("\n");
        assert!(
            faults.starts_with("config.yaml:2") && !faults.contains("distinctive"),
            "{line}\n{faults}"
        );
    }
}

#[test]
fn a_repeated_key_and_an_alias_bomb_are_refused() {
    for twice in [
        "vlan: 11\n        vlan: 10\n",
        "VLAN: 11\n        vlan: 10\n",
    ] {
        let faults = problems(&[("vlan: 10\n", twice)]);
        assert!(
            faults[0].starts_with("config.yaml:2") && faults[0].contains("vlan"),
            "{faults:?}"
        );
    }
    assert!(problems(&[("office-backup:", "office:")])[0].starts_with("config.yaml:30:7"));
    let alias_bomb: String = (1..12)
        .map(|i| format!("k{i}: &k{i} [{}]\n", format!("*k{}, ", i - 1).repeat(9)))
        .collect();
    assert!(
        problems(&[("folders:", &format!("k0: &k0 x\n{alias_bomb}folders:"))])[0]
            .contains("Its aliases may not make it many times larger")
    );
}

#[tokio::test]
async fn the_committed_schemas_are_the_real_ones_and_judge_the_examples() {
    let checkout = example(None);
    for (name, schema, key) in [
        ("config", schema::config(), "capacity"),
        ("inventory", schema::inventory(), "address"),
    ] {
        let file = Path::new(DOCS).join(format!("{name}.schema.json"));
        let text = format!("{schema:#}\n");
        if std::env::var_os("UPDATE_OPENAPI").is_some() {
            std::fs::write(&file, &text).unwrap();
        }
        assert!(
            std::fs::read_to_string(&file).unwrap() == text,
            "{} has drifted. Run `make openapi`.",
            file.display()
        );

        let validate = async || {
            // PyYAML turns a date into an object. The script turns it back into text, which is how
            // an editor's validator sees it.
            let script = "import json, sys, yaml, jsonschema_rs\n\
                document = json.loads(json.dumps(yaml.safe_load(open(sys.argv[2])), default=str))\n\
                jsonschema_rs.validate(json.load(open(sys.argv[1])), document)";
            let mut python = Command::new(Path::new(DOCS).join("../.venv/bin/python"));
            python
                .args(["-c", script])
                .arg(&file)
                .arg(checkout.path(&format!("{name}.yaml")));
            run_to_end(python).await
        };
        assert_eq!(validate().await, (0, String::new()));
        checkout.write(
            &format!("{name}.yaml"),
            checkout
                .read(&format!("{name}.yaml"))
                .replacen(key, "mistyped", 1),
        );
        assert!(validate().await.1.contains("ValidationError"));
    }
}

#[test]
fn two_thousand_connections_may_share_one_anchor() {
    let checkout = example(None);
    let more: String = (1001..3001)
        .map(|n| format!("      c{n}: {{<<: *office, vlan: {n}, handoff_vlan: {n}}}\n"))
        .collect();
    checkout.edit("      office-backup:", &(more + "      office-backup:"));
    assert_eq!(read(&checkout).unwrap().wanted.keys.len(), 2002);
}
