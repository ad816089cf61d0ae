//! The commands for partners' offers.

use trunkline_domain::line::Capacity;

use crate::cli::verb::{Input, Noun, flag, verb};

const OFFERS: &str = "/cic/v1/trunkOffers";

pub fn noun() -> Noun {
    let capacity = |text: &str| Ok(Capacity::from_short(text)?.to_string().into());
    let terms = [
        flag("partner", "partnerId", "The partner that sells"),
        flag("pop", "pointOfPresenceId", "Where"),
        flag("capacity", "capacity", "Such as 500M or 10G").read_as(Input::Parsed(capacity)),
        flag(
            "organization",
            "organizationId",
            "The id that the tenant has told you",
        )
        .refers_to("organization"),
        flag("description", "description", "For the tenant to read"),
        flag("expires-in", "expiresAt", "14d by default, and 90d at most")
            .read_as(Input::Parsed(super::admin::expiry)),
    ];
    let trunk = [
        flag("name", "name", "The new trunk's"),
        flag(
            "diversity-group",
            "diversityGroup",
            "Trunks with the same one share no switch and no edge",
        ),
    ];
    let verbs = vec![
        verb("list", format!("GET {OFFERS}"), "Lists those that you have made or got")
            .with([
                flag("partner", "?partnerId", "Only this partner's"),
                flag("organization", "?organizationId", "Only those to this organization").refers_to("organization"),
            ])
            .lists("ID=id PARTNER=partnerId TO=organizationId POP=pointOfPresenceId CAPACITY=capacity STATUS=status EXPIRES=expiresAt"),
        verb("get", format!("GET {OFFERS}/{{id}}"), "Shows one"),
        verb("create", format!("POST {OFFERS}"), "Offers a trunk, and holds its capacity").with(terms),
        verb("accept", format!("POST {OFFERS}/{{id}}:accept"), "Orders its trunk").needs_folder().with(trunk).starts_operation(),
        verb("decline", format!("POST {OFFERS}/{{id}}:decline"), "Says no to one"),
        verb("withdraw", format!("POST {OFFERS}/{{id}}:withdraw"), "Takes one back"),
    ];
    Noun {
        name: "offer",
        about: "Trunks that a partner offers to tenants",
        verbs,
    }
}
