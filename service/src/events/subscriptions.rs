//! Makes, tests and deletes subscriptions, and shows their deliveries. A URL may hold a secret, so even
//! reading a subscription needs the right to change it.

use serde_json::json;
use trunkline_domain::{
    Faults, Reason, Refusal,
    access::{Permission, Target},
    event::{Event, EventType, Receiver, read_type_pattern},
    id::SubscriptionId,
    now,
};
use trunkline_entities::{
    Tx,
    accounts::{audit, organizations},
    events::{
        deliveries,
        subscriptions::{self, Owner},
    },
};
use trunkline_wire::{Int64, events::*, query::Paging, resource::Empty};
use trunkline_workflows::delivery;

use super::read_scope;
use crate::{
    Context, Result,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
    visible,
};

/// The limit for an organization with its folders, for a partner, and for the installation itself.
const MAX_SUBSCRIPTIONS: i64 = 20;
/// A test mails any address that its caller chose, so there are few.
const MAX_TESTS_AN_HOUR: i64 = 10;

/// Lists the subscriptions that the caller may change. A page may be short and still have a next one.
pub async fn list(context: &Context, params: &SubscriptionListing) -> Result<SubscriptionList> {
    let owners = match read_scope(context, &params.scope).await? {
        Some(owner) => {
            require_manages(context, &owner)?;
            let EventScope {
                folder_id,
                organization_id,
                partner_id,
            } = &params.scope;
            Some(vec![format!("{folder_id}{organization_id}{partner_id}")])
        }
        None => visible::organizations(context).await?.map(|organizations| {
            let partners = visible::partners(context)
                .into_iter()
                .map(|id| id.to_string());
            partners
                .chain(organizations.iter().map(ToString::to_string))
                .collect()
        }),
    };
    let page = subscriptions::list(context.db(), owners, page_request(&params.paging)?).await?;
    let page = page.filter_map(|it| {
        require_manages(context, &it.owner)
            .is_ok()
            .then(|| show(context, &it))
    });
    let shown = page.convert(|shown| shown).await?;
    Ok(list_of(shown, |subscription| subscription))
}

pub async fn get(context: &Context, id: &str) -> Result<Subscription> {
    show(context, &managed(context, id).await?)
}

/// The reply is the only place where a webhook's secret ever appears.
pub async fn create(context: &Context, body: &Parsed<Subscription>) -> Result<Subscription> {
    let (request, mut faults) = body.parts()?;
    let owner = match (
        read_scope(context, &request.scope).await?,
        request.installation,
    ) {
        (Some(owner), false) => Some(owner),
        (None, true) => Some(Owner::default()),
        _ => {
            let advice =
                "Give exactly one of folderId, organizationId, partnerId and installation.";
            faults.add("folderId", Reason::FieldRequired, advice);
            None
        }
    };
    owner
        .as_ref()
        .map(|owner| require_manages(context, owner))
        .transpose()?;
    let types = request.types.iter().enumerate();
    let types =
        types.filter_map(|(i, text)| faults.check(&format!("types[{i}]"), read_type_pattern(text)));
    let mut types: Vec<_> = types.collect();
    types.sort();
    types.dedup();
    let description = faults
        .parse("description", &request.description)
        .unwrap_or_default();
    let secret = delivery::new_secret();
    let receiver = read_receiver(context, &request, &secret, &mut faults);
    let (owner, receiver) = faults.finish(owner.zip(receiver))?;
    let subscription = subscriptions::Subscription {
        id: SubscriptionId::generate(),
        owner,
        types,
        receiver,
        description,
        created_at: now(),
    };

    // Earlier events are published first, so that the subscription gets none of them.
    context.engine().publish_events().await?;
    let tx = context.store().begin().await?;
    if let Some(organization) = &subscription.owner.organization {
        organizations::take_advisory_lock(&tx, organization).await?;
    }
    if subscriptions::count(&tx, &subscription.owner).await? >= MAX_SUBSCRIPTIONS {
        let message =
            format!("There are {MAX_SUBSCRIPTIONS} subscriptions already. Delete one first.");
        return Err(Refusal::new(Reason::QuotaExceeded, message).into());
    }
    subscriptions::insert(&tx, &subscription).await?;
    commit(context, tx, "subscription.Create", &subscription).await?;
    let mut shown = show(context, &subscription)?;
    if !shown.url.is_empty() {
        shown.secret = secret;
    }
    Ok(shown)
}

pub async fn delete(context: &Context, id: &str) -> Result<Empty> {
    let subscription = managed(context, id).await?;
    let tx = context.store().begin().await?;
    subscriptions::delete(&tx, &subscription.id).await?;
    commit(context, tx, "subscription.Delete", &subscription).await?;
    Ok(Empty {})
}

/// Queues an event for this subscription alone.
pub async fn test(context: &Context, id: &str) -> Result<Delivery> {
    let subscription = managed(context, id).await?;
    let tx = context.store().begin().await?;
    let organization = subscription.owner.organization.as_ref();
    if audit::count_recent(
        &tx,
        "subscription.Test",
        &context.caller.subject,
        organization,
    )
    .await?
        >= MAX_TESTS_AN_HOUR
    {
        let message =
            format!("There have been {MAX_TESTS_AN_HOUR} tests within an hour. Try again later.");
        return Err(Refusal::new(Reason::QuotaExceeded, message).into());
    }
    let Owner {
        organization,
        folder,
        partner,
    } = subscription.owner.clone();
    let event = Event {
        organization_id: organization,
        folder_id: folder,
        partner_id: partner,
        ..Event::new(
            EventType::SubscriptionTested,
            id,
            json!({"createdBy": context.caller.subject}),
        )
    };
    let delivery = deliveries::queue(&tx, &subscription.id, &event).await?;
    commit(context, tx, "subscription.Test", &subscription).await?;
    Ok(show_delivery(delivery))
}

pub async fn replay(context: &Context, id: &str, body: &Parsed<ReplayRequest>) -> Result<Replay> {
    let subscription = managed(context, id).await?;
    let number = body.strict()?.delivery_id.map(|id| id.0);
    let tx = context.store().begin().await?;
    if let Some(number) = number {
        let is_delivered = deliveries::is_delivered(&tx, &subscription.id, number).await?;
        let is_mail = matches!(subscription.receiver, Receiver::Mail(_));
        // Otherwise one test could flood a stranger's mailbox.
        if or_not_found("delivery", &number.to_string(), is_delivered)? && is_mail {
            let advice = "The mail server has taken this one, so it is not sent again.";
            return Err(Refusal::field("deliveryId", Reason::InvalidValue, advice).into());
        }
    }
    let count = deliveries::replay(&tx, &subscription.id, number).await?;
    commit(context, tx, "subscription.Replay", &subscription).await?;
    Ok(Replay {
        count: Some(Int64(count as i64)),
    })
}

/// Lists a subscription's deliveries, newest first.
pub async fn list_deliveries(context: &Context, id: &str, params: &Paging) -> Result<DeliveryList> {
    let subscription = managed(context, id).await?;
    let page = deliveries::list(context.db(), &subscription.id, page_request(params)?).await?;
    Ok(list_of(page, show_delivery))
}

fn require_manages(context: &Context, owner: &Owner) -> Result<()> {
    Ok(context
        .caller
        .require(Permission::Subscribe, owner.target())?)
}

async fn managed(context: &Context, id: &str) -> Result<subscriptions::Subscription> {
    let subscription = subscriptions::get(context.db(), &parse_id("subscription", id)?).await?;
    or_not_found(
        "subscription",
        id,
        subscription.filter(|it| require_manages(context, &it.owner).is_ok()),
    )
}

fn read_receiver(
    context: &Context,
    request: &Subscription,
    secret: &str,
    faults: &mut Faults,
) -> Option<Receiver> {
    let settings = &context.workflows().courier.settings;
    let cipher = context.store().cipher();
    match (request.url.trim(), request.email.as_str()) {
        ("", "") => faults.missing("url", "a URL, or else an email"),
        (url, "") => match settings.reach.check_url(url) {
            Ok(url) => {
                return Some(Receiver::Webhook {
                    url: cipher.seal_text(url.as_str()),
                    secret: cipher.seal_text(secret),
                });
            }
            Err(advice) => faults.add("url", Reason::InvalidValue, advice),
        },
        ("", _) if settings.mailer.is_none() => {
            let advice =
                "The operator has set up no mail server. Ask it to set --smtp-url, or use a url.";
            faults.add("email", Reason::NotSupported, advice);
        }
        ("", address) => {
            return faults
                .check("email", delivery::check_address(address))
                .map(Receiver::Mail);
        }
        _ => faults.add("email", Reason::InvalidValue, "Give either url or email."),
    }
    None
}

/// Commits a change with its audit entry. The trail outlives secrets, so it gets only a URL's origin.
async fn commit(
    context: &Context,
    tx: Tx,
    action: &str,
    subscription: &subscriptions::Subscription,
) -> Result<()> {
    let mut shown = show(context, subscription)?;
    let host = shown
        .url
        .split('/')
        .nth(2)
        .and_then(|authority| authority.rsplit('@').next());
    shown.url = host.unwrap_or_default().to_owned();
    let owner = &subscription.owner;
    let entry = audit::Event {
        organization: owner.organization.as_ref().map(ToString::to_string),
        folder: owner.folder.as_ref().map(ToString::to_string),
        ..audit::Event::new(action, &subscription.id)
    };
    let entry = match action {
        "subscription.Create" => entry.changing(None, Some(shown))?,
        "subscription.Delete" => entry.changing(Some(shown), None)?,
        _ => entry,
    };
    audit::record(&tx, &context.caller.subject, entry).await?;
    Ok(tx.commit().await?)
}

fn show(context: &Context, subscription: &subscriptions::Subscription) -> Result<Subscription> {
    let mut shown = Subscription {
        id: subscription.id.to_string(),
        types: subscription.types.clone(),
        description: subscription.description.to_string(),
        created_at: Some(subscription.created_at),
        ..Subscription::default()
    };
    match subscription.owner.target() {
        Target::Folder(_, id) => shown.scope.folder_id = id.to_string(),
        Target::Organization(id) => shown.scope.organization_id = id.to_string(),
        Target::Partner(id) => shown.scope.partner_id = id.to_string(),
        _ => shown.installation = true,
    }
    match &subscription.receiver {
        Receiver::Webhook { url, .. } => shown.url = context.store().cipher().open_text(url)?,
        Receiver::Mail(address) => shown.email = address.clone(),
    }
    Ok(shown)
}

fn show_delivery(delivery: deliveries::Delivery) -> Delivery {
    let status = match delivery.due_at {
        Some(_) => "PENDING",
        None if delivery.is_delivered => "DELIVERED",
        None => "FAILED",
    };
    Delivery {
        id: Int64(delivery.number),
        event: Some(delivery.event),
        status: status.to_owned(),
        next_attempt_at: delivery.due_at,
        attempts: delivery.attempts,
    }
}
