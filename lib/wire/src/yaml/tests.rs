//! Tests the line ends and pasted characters that a document may have.

use serde_json::json;

use super::*;

#[derive(schemars::JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Site {
    name: Option<String>,
    note: Option<String>,
    zones: Option<Vec<String>>,
    racks: Option<Vec<Rack>>,
}

#[derive(schemars::JsonSchema)]
#[expect(dead_code, reason = "only the schema is used")]
struct Rack {
    name: String,
}

fn parse_site(text: &str) -> Result<(Value, bool), String> {
    let tree = parse_tree(text, &Shape::of::<Site>()).map_err(|error| error.description)?;
    Ok((tree, is_complete(text)))
}

#[test]
fn every_line_end_gives_the_same_tree_and_positions() {
    let document = "# A site.\nnote: |\n  one\n  two\n\nzones:\n  - a\n  - b\n...\n";
    let expected = json!({"note": "one\ntwo\n", "zones": ["a", "b"]});
    for line_end in ["\n", "\r\n", "\r"] {
        let text = document.replace('\n', line_end);
        assert_eq!(parse_site(&text), Ok((expected.clone(), true)), "{text:?}");
        assert_eq!(lines(&text).count(), 9, "{text:?}");
        assert!(!is_complete(&text.replace("...", "")), "{text:?}");

        let places = Places::of(&text, &Shape::of::<Site>());
        assert_eq!(places.find("zones[1]"), Some(Place { line: 8, column: 5 }));
    }
}

#[test]
fn a_pasted_bullet_is_refused_with_its_line_and_the_fix() {
    for (text, line) in [
        ("zones:\n  – a\n  – b\n", 2),
        ("zones:\n– a\n", 2),
        ("zones:\n  - a\n  — b\n", 3),
        ("racks:\n  – name: a\n", 2),
        ("racks:\n  – {name: a}\n", 2),
        ("racks:\r  – name: a\r", 2),
        // Unless it is refused, the second rack's name becomes the site's.
        ("racks:\n- name: a\n– name: b\n", 3),
    ] {
        let message = parse_site(text).unwrap_err();
        let advice = format!("Line {line} starts with a typographic dash; use a plain hyphen");
        assert!(message.contains(&advice), "{text:?}: {message}");
    }
}

#[test]
fn a_dash_in_free_text_is_kept() {
    for text in ["note: |-\n  – one\n", "note: – one\n"] {
        assert_eq!(parse_site(text).unwrap().0, json!({"note": "– one"}));
    }
}

#[test]
fn bytes_that_do_not_decode_are_refused_with_the_fix() {
    for bytes in [
        &b"name: caf\xe9\n"[..],
        b"n\0:\0 \0a\0",
        b"name: a\n\0note: b\n",
    ] {
        let description = decode_document(bytes).unwrap_err().description;
        assert!(description.ends_with("Save the file as UTF-8."));
    }
}
