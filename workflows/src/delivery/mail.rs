//! Sends an event by mail. A maintenance comes with a calendar entry.

use anyhow::Context;
use icalendar::{Calendar, Component, EventLike, EventStatus, Property};
use lettre::{
    Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor,
    message::{Attachment, Mailbox, MultiPart, SinglePart},
};
use reqwest::Url;
use serde_json::Value;
use trunkline_domain::{
    Invalid, Reason, Time,
    event::{Event, EventType},
    put,
};
use trunkline_tls::is_this_machine;

#[derive(Clone)]
pub struct Mailer {
    transport: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
}

pub fn check_address(text: &str) -> Result<String, Invalid> {
    let advice = "Give one bare address, such as noc@example.com.";
    let address = text.trim().parse::<Address>();
    address
        .map(|it| it.to_string())
        .map_err(|_| Invalid::new(Reason::InvalidValue, advice))
}

impl Mailer {
    /// Checks the settings. Each error names the flag that is wrong, and quotes no password.
    pub fn new(url: &str, from: &str) -> anyhow::Result<Self> {
        const ADVICE: &str = "--smtp-url: write one like smtps://user:password@mail.example, or smtp://mail.example:587?tls=required";
        let parsed = Url::parse(url).ok().context(ADVICE)?;
        let is_encrypted = parsed.scheme() == "smtps" || parsed.query() == Some("tls=required");
        let is_local = is_this_machine(parsed.host_str().unwrap_or_default());
        anyhow::ensure!(
            is_encrypted || is_local || parsed.password().is_none(),
            "--smtp-url: the password would travel unencrypted; use smtps://, or add ?tls=required"
        );
        let transport = AsyncSmtpTransport::<Tokio1Executor>::from_url(url)
            .ok()
            .context(ADVICE)?;
        let from = from.parse().ok();
        Ok(Self {
            transport: transport.build(),
            from: from
                .context("--mail-from: write one like \"Example Cloud <noc@example.com>\"")?,
        })
    }

    /// Either result is a line for the log. The operator's own log gets the details of a failure.
    pub(super) async fn send(&self, to: &str, event: &Event) -> Result<String, String> {
        let sending = async { anyhow::Ok(self.transport.send(self.compose(to, event)?).await?) };
        match sending.await {
            Ok(_) => Ok("The operator's mail server has taken it.".to_owned()),
            Err(error) => {
                tracing::warn!("a mail was not sent: {error:#}");
                Err("The operator's mail server has not taken it.".to_owned())
            }
        }
    }

    fn compose(&self, to: &str, event: &Event) -> anyhow::Result<Message> {
        let headline = headline(event);
        // With the same id, a mail that is sent twice shows once.
        let id = format!("<{}@{}>", event.id, self.from.email.domain());
        let message = Message::builder().from(self.from.clone()).to(to.parse()?);
        let message = message.message_id(Some(id)).subject(&headline);
        let text = SinglePart::plain(body(&headline, event));
        let Some(entry) = calendar_entry(event) else {
            return Ok(message.singlepart(text)?);
        };
        let content_type = "text/calendar; charset=utf-8; method=PUBLISH".parse()?;
        let attachment = Attachment::new("maintenance.ics".to_owned()).body(entry, content_type);
        Ok(message.multipart(MultiPart::mixed().singlepart(text).singlepart(attachment))?)
    }
}

fn headline(event: &Event) -> String {
    let text = |field: &str| event.data[field].as_str().filter(|text| !text.is_empty());
    let name = text("name").unwrap_or(&event.resource_id);
    let [pop, status, verb, level] = ["pointOfPresenceId", "status", "verb", "currentLevel"]
        .map(|field| text(field).unwrap_or_default());
    let Ok(event_type) = event.event_type.parse() else {
        return format!("{}: {name}", event.event_type);
    };
    match event_type {
        EventType::OperationSucceeded => format!("{verb} of {name} has succeeded"),
        EventType::OperationFailed => format!("{verb} of {name} has failed"),
        EventType::LinkDown => format!("The link of {name} is down"),
        EventType::LinkUp => format!("The link of {name} is up"),
        EventType::BgpDown => format!("BGP on {name} is down"),
        EventType::BgpUp => format!("BGP on {name} is up"),
        EventType::PrefixesNearLimit => format!("{name} is near its prefix limit"),
        EventType::PrefixesBelowLimit => format!("{name} is well below its prefix limit again"),
        EventType::ResiliencyChanged => format!("The resiliency of {name} is now {level}"),
        EventType::MaintenancePlanned => format!("Maintenance is planned in {pop}"),
        EventType::MaintenanceChanged => format!("The maintenance in {pop} has changed"),
        EventType::MaintenanceCancelled => {
            format!("The maintenance in {pop} no longer affects you")
        }
        EventType::TicketAnswered => format!(
            "The ticket {name} is {}",
            status.trim_start_matches("STATUS_")
        ),
        EventType::OfferMade => format!("A trunk in {pop} is on offer"),
        EventType::OfferAnswered => format!("The offer {name} is {status}"),
        EventType::SubscriptionTested => "This is a test of your subscription".to_owned(),
    }
}

fn body(headline: &str, event: &Event) -> String {
    let mut out = format!("{headline}.\n\n");
    put!(
        out,
        "time: {:?}\nresourceId: {}",
        event.time,
        event.resource_id
    );
    for (field, value) in event.data.as_object().into_iter().flatten() {
        put!(out, "{field}: {}", plain_text(value));
    }
    put!(
        out,
        "\nThis is event {}, of the type {}.",
        event.id,
        event.event_type
    );
    out + "You get it through a Trunkline subscription that names this address.\n"
}

fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain_text)).join(", "),
        other => other.to_string(),
    }
}

/// Returns `None` unless the event is about a maintenance. All events about one maintenance and one
/// folder have the same UID, so a calendar replaces the entry.
fn calendar_entry(event: &Event) -> Option<String> {
    let time = |field: &str| event.data[field].as_str()?.parse::<Time>().ok();
    let is_cancelled = event.event_type == EventType::MaintenanceCancelled.as_str();
    let entry = icalendar::Event::new()
        .uid(&format!(
            "{}-{}",
            event.resource_id,
            event.folder_id.as_ref()?
        ))
        .starts(time("startsAt")?)
        .ends(time("endsAt")?)
        .timestamp(event.time)
        // Minutes stay within the 31 bits of a sequence number. Within one minute, the timestamp decides.
        .sequence(u32::try_from(event.time.timestamp() / 60).ok()?)
        .summary(&format!(
            "Maintenance in {}",
            plain_text(&event.data["pointOfPresenceId"])
        ))
        .description(&plain_text(&event.data["text"]).replace('\r', ""))
        .status(if is_cancelled {
            EventStatus::Cancelled
        } else {
            EventStatus::Confirmed
        })
        .done();
    let mut calendar = Calendar::new();
    calendar
        .append_property(Property::new("METHOD", "PUBLISH"))
        .push(entry);
    Some(calendar.to_string())
}
