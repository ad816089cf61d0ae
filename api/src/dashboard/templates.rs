//! Renders the templates, and defines their filters. Every template's name ends in `.html`, which
//! turns escaping on, and no template marks any text as safe.

use std::sync::LazyLock;

use minijinja::{
    Environment, UndefinedBehavior, Value, context, syntax::SyntaxConfig, value::Serde,
};
use trunkline_domain::{
    Time,
    line::{Capacity, Transceiver},
    pool::PoolKind,
};
use trunkline_service::{Error, Result};

use super::visit::Visit;

macro_rules! embedded {
    ($($name:ident)*) => {
        &[$((concat!(stringify!($name), ".html"), include_str!(concat!("templates/", stringify!($name), ".html")))),*]
    };
}

const SOURCES: &[(&str, &str)] = embedded!(
    audit billing bulk_result capacity cluster clusters config content customer customers deploy evacuation events evidence
    form gone home impact layout letter offboarding operation operations partners parts path problem resource resources
    routes search sign_in statements subscription timeline token version workers
);

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()
            .expect("the default delimiters are valid"),
    );
    // The API's JSON leaves out empty fields, so a template must be able to look into one that is
    // missing.
    templates.set_undefined_behavior(UndefinedBehavior::Chainable);
    templates.add_filter("duration", duration);
    templates.add_filter("bits", bits);
    templates.add_filter("words", words);
    // Unlike `capitalize`, this filter leaves the other letters alone, so that "VLAN" stays as it
    // is.
    templates.add_filter("capital", |text: &str| {
        text.chars()
            .take(1)
            .flat_map(char::to_uppercase)
            .chain(text.chars().skip(1))
            .collect::<String>()
    });
    templates.add_filter("pretty", |value: Value| {
        serde_json::to_string_pretty(&value).unwrap_or_default()
    });
    templates.add_function("seconds_between", seconds_between);
    for (name, source) in SOURCES {
        templates
            .add_template(name, source)
            .unwrap_or_else(|error| panic!("{error:#}"));
    }
    templates
});

/// How much of a page to render.
pub enum Frame {
    WholePage,
    /// Only the content, which a live update replaces.
    ContentOnly,
}

pub fn render(
    template: &str,
    values: &serde_json::Value,
    visit: Option<&Visit>,
    frame: Frame,
) -> Result<String> {
    let frame = match frame {
        Frame::WholePage => "layout.html",
        Frame::ContentOnly => "content.html",
    };
    let me = Value::from(Serde(visit.map(Visit::to_json)));
    let context = context!(frame, me, ..Value::from(Serde(values)));
    let html = TEMPLATES
        .get_template(template)
        .and_then(|template| template.render(context));
    html.map_err(|error| Error::internal(format!("{error:#}")))
}

fn seconds_between(start: &str, end: &str) -> Option<f64> {
    let start: Time = start.parse().ok()?;
    let end: Time = end.parse().ok()?;
    Some((end - start).as_seconds_f64().max(0.0))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        ..10.0 => format!("{seconds:.1} s"),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn bits(rate: f64) -> String {
    let (size, prefix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")]
        .into_iter()
        .find(|(size, _)| rate >= *size)
        .unwrap_or((1.0, ""));
    format!("{} {prefix}bit/s", (rate / size * 10.0).round() / 10.0)
}

/// Spells one of the API's constants the way people say it, such as "500 Mbit/s".
pub fn words(constant: &str) -> String {
    if let Ok(capacity) = constant.parse::<Capacity>() {
        return capacity
            .short()
            .replace('M', " Mbit/s")
            .replace('G', " Gbit/s");
    }
    if let Ok(transceiver) = Transceiver::from_api_name(constant) {
        return transceiver.to_string();
    }
    if let Ok(pool) = constant.parse::<PoolKind>() {
        return pool.noun().to_owned();
    }
    let prefixes = ["STATUS_", "CLOUD_SERVICES_", "CLOUD_SERVICE_"];
    let name = prefixes
        .iter()
        .find_map(|prefix| constant.strip_prefix(prefix))
        .unwrap_or(constant);
    name.replace('_', " ").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_template_parses_and_none_turns_escaping_off() {
        assert_eq!(TEMPLATES.templates().count(), SOURCES.len());
        for (name, source) in SOURCES {
            let source = source.replace(' ', "");
            for forbidden in ["|safe", "autoescape", "style=", "<style", "onclick"] {
                assert!(!source.contains(forbidden), "{name} has {forbidden}");
            }
        }
    }

    #[test]
    fn figures_read_well() {
        assert_eq!(
            [0.0042, 0.9996, 61.0, 600.0, 1e6].map(duration),
            ["4 ms", "1.0 s", "61 s", "10 min", "12 days"]
        );
        assert_eq!(
            [0.0, 1250.0, 1e10].map(bits),
            ["0 bit/s", "1.3 kbit/s", "10 Gbit/s"]
        );
        let constants = [
            "CAPACITY_500_MBPS",
            "TRANSCEIVER_TYPE_10GBASE_LR",
            "HANDOFF_VLAN",
            "STATUS_PENDING_SUPPORT",
        ];
        assert_eq!(
            constants.map(words),
            [
                "500 Mbit/s",
                "10GBASE-LR",
                "hand-off VLAN",
                "pending support"
            ]
        );
    }
}
