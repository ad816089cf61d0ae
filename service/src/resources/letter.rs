//! Issues the letter of authorization, which a tenant gives to the site to have its fibre
//! connected.

use std::time::Duration;

use trunkline_domain::{Reason, Refusal, now, resource::Kind, truncate_to_second};
use trunkline_entities::accounts::organizations;
use trunkline_wire::link::{CrossConnect, LetterOfAuthorization};
use trunkline_workflows::accept::require_active;

use crate::{Context, Result, messages::trunks::show_records, request::or_not_found, visible};

const VALIDITY: Duration = Duration::from_secs(90 * 24 * 60 * 60);

/// Returns the letter for the cross-connects of an ACTIVE trunk that the caller may see. While the trunk
/// holds ports for a move, the letter is for those.
pub async fn get(context: &Context, id: &str) -> Result<LetterOfAuthorization> {
    let stored = visible::resource(context, Kind::Trunk, id).await?;
    // A trunk that is being changed gets no letter, because its ports may be another tenant's by
    // the time that the letter is used.
    require_active(&stored)?;
    let resource = stored.resource;
    let inventory = context.require_inventory().await?;
    let trunk = or_not_found("trunk", id, resource.spec.trunk())?;
    let moved = trunk.after_cut_over();
    let trunk = moved.as_ref().unwrap_or(trunk);
    let refuse = |message: String| Refusal::new(Reason::NoPatchPanel, message);
    let no_cross_connect = || {
        let message = "A partner's trunk needs no cross-connect. Give the partner its service key.";
        refuse(message.to_owned())
    };
    let (transceiver, _) = trunk.joint.ports().ok_or_else(no_cross_connect)?;
    let placement = trunk.placement.as_ref().ok_or_else(no_cross_connect)?;
    let pop = inventory.pop(&trunk.pop).ok_or_else(no_cross_connect)?;
    let cross_connect = |port| {
        let (panel, position) = pop.patch_position(&placement.device, port).ok_or_else(|| {
            refuse(format!(
                "The inventory has no patch panel for {port} of {}. Ask support to add it.",
                placement.device
            ))
        })?;
        Ok::<_, Refusal>(CrossConnect {
            rack: panel.rack.to_string(),
            panel: panel.name.to_string(),
            position,
            connector: panel.connector.to_string(),
            fibre_type: transceiver.cable().unwrap_or_default().to_owned(),
            transceiver: transceiver.to_string(),
            port_name: port.to_string(),
        })
    };
    let organization = organizations::get(context.db(), &resource.organization_id).await?;
    let organization = or_not_found("trunk", id, organization)?;
    let issued_at = truncate_to_second(now());
    let letter = LetterOfAuthorization {
        trunk_connection_id: resource.id.to_string(),
        issued_at: Some(issued_at),
        valid_until: Some(issued_at + VALIDITY),
        issued_by: inventory.operator.to_string(),
        issued_to: match organization.display_name.as_str() {
            "" => organization.name.to_string(),
            name => name.to_owned(),
        },
        records: show_records(&trunk.records),
        site: if pop.name.as_str().is_empty() {
            pop.id.to_string()
        } else {
            format!("{} ({})", pop.name, pop.id)
        },
        address: pop.address.to_string(),
        cross_connects: placement
            .ports
            .iter()
            .map(cross_connect)
            .collect::<Result<_, _>>()?,
        text: String::new(),
    };
    Ok(LetterOfAuthorization {
        text: plain_text(&letter),
        ..letter
    })
}

fn plain_text(letter: &LetterOfAuthorization) -> String {
    let date = |time: Option<trunkline_domain::Time>| {
        time.map(|time| time.format("%F").to_string())
            .unwrap_or_default()
    };
    let lines = |facts: &[(&str, &str)]| {
        facts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| format!("{label:<13}{value}\n"))
            .collect::<String>()
    };
    let mut text = "LETTER OF AUTHORIZATION\n\n".to_owned();
    text += &lines(&[
        ("Issued by", &letter.issued_by),
        ("Issued to", &letter.issued_to),
        ("Reference", &letter.trunk_connection_id),
        ("Date", &date(letter.issued_at)),
        ("Valid until", &date(letter.valid_until)),
        ("Site", &letter.site),
        ("Address", &letter.address),
    ]);
    if let Some(records) = &letter.records {
        text += &lines(&[
            ("Circuit", &records.circuit_id),
            ("Site's ref.", &records.cross_connect_id),
        ]);
        text.extend(
            records
                .contacts
                .iter()
                .map(|contact| lines(&[("Contact", contact)])),
        );
    }
    text += "\nThe holder, or a carrier that acts for it, may order these cross-connects at its own cost.\n";
    text +=
        "This letter gives no access to the rack, and ends when the trunk is moved or deleted.\n";
    for cross_connect in &letter.cross_connects {
        text.push('\n');
        text += &lines(&[
            ("Rack", &cross_connect.rack),
            ("Panel", &cross_connect.panel),
            ("Position", &cross_connect.position),
            ("Fibre", &cross_connect.fibre_type),
            ("Connector", &cross_connect.connector),
            ("Optics", &cross_connect.transceiver),
            ("Switch port", &cross_connect.port_name),
        ]);
    }
    text
}
