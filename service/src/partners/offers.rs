//! Makes, lists and answers offers. Whoever may see a folder of the organization sees its offers.

use trunkline_domain::{
    Faults, Invalid, Reason, Refusal, Time,
    access::{Permission, Target},
    event::Event,
    id::{OfferId, OrganizationId, PartnerId, PopId},
    inventory::{Inventory, PartnerJoint},
    label::Name,
    line::Capacity,
    listed, now,
    offer::{Offer, OfferStatus},
    quota::Usage,
    resource::{Change, Joint, Placement, Spec, Trunk},
};
use trunkline_entities::{
    Tx,
    accounts::{audit, folders, organizations},
    clusters, events,
    resources::offers,
};
use trunkline_wire::{offers::*, operation::Operation};

use super::joints;
use crate::{
    Context, OrderContext, Result,
    accounts::administration::commit_audited,
    paging::{list_of, page_request},
    request::{Parsed, or_not_found, parse_id},
    resources::{changing, ordering},
    visible,
};

/// A partner cannot bury a tenant in offers.
const MAX_PENDING: i64 = 20;

/// Lists the offers that the caller has made or got, newest first.
pub async fn list(context: &Context, params: &OfferListing) -> Result<TrunkOfferList> {
    let visible = visible::organizations(context).await?;
    let visible = visible.map(|organizations| (organizations, visible::partners(context)));
    let page = offers::list(context.db(), visible, page_request(&params.paging)?).await?;
    let is_wanted = |offer: &Offer| {
        ["", offer.partner.as_str()].contains(&params.partner_id.as_str())
            && ["", offer.organization.as_str()].contains(&params.organization_id.as_str())
    };
    Ok(list_of(
        page.filter_map(|offer| Some(offer).filter(is_wanted)),
        |offer| show(&offer),
    ))
}

pub async fn get(context: &Context, id: &str) -> Result<TrunkOffer> {
    Ok(show(&visible_offer(context, id).await?))
}

/// Makes an offer, which needs `Sell` on the partner. It takes the joint with the most room.
pub async fn create(context: &Context, body: &Parsed<TrunkOffer>) -> Result<TrunkOffer> {
    let (request, mut faults) = body.parts()?;
    let partner: Option<PartnerId> =
        faults.require("partnerId", &request.partner_id, "the id of a partner");
    match &partner {
        Some(id) => context
            .caller
            .require(Permission::Sell, Target::Partner(id))?,
        None if context.caller.may_somewhere(Permission::Sell) => {}
        None => context.require(Permission::Sell)?,
    }
    let pop: Option<PopId> = faults.require(
        "pointOfPresenceId",
        &request.point_of_presence_id,
        "the id of a PoP",
    );
    let capacity = faults.require(
        "capacity",
        &request.capacity,
        "a capacity such as CAPACITY_1_GBPS",
    );
    let organization: Option<OrganizationId> = faults.require(
        "organizationId",
        &request.organization_id,
        "the id of the tenant's organization",
    );
    let description = faults
        .parse("description", &request.description)
        .unwrap_or_default();
    let expires_at = faults.check("expiresAt", read_expiry(&request.expires_at));
    let parts = partner
        .zip(pop)
        .zip(capacity)
        .zip(organization.zip(expires_at));
    let (((partner, pop), capacity), (organization, expires_at)) = faults.finish(parts)?;

    let tx = context.store().begin().await?;
    organizations::take_advisory_lock(&tx, &organization).await?;
    require_open_to_offers(&tx, &partner, &organization).await?;
    let inventory = context.store().share_inventory(&tx).await?;
    let candidates = joints_to_sell(&inventory, &partner, &pop)?;
    // Whoever takes capacity on a joint holds its cluster's lock.
    let devices = candidates
        .iter()
        .filter_map(|joint| inventory.device(&joint.device));
    clusters::lock_many(&tx, Vec::from_iter(devices.map(|(cluster, _)| &cluster.id))).await?;
    let committed = offers::committed_capacity(&tx).await?;
    let joint = roomiest(&inventory, &candidates, &committed, capacity)?;
    let offer = Offer {
        id: OfferId::generate(),
        partner,
        organization,
        pop,
        device: joint.device.clone(),
        port: joint.first_port().clone(),
        capacity,
        description,
        created_at: now(),
        expires_at,
        answer: None,
        trunk: None,
    };
    offers::insert(&tx, &offer).await?;
    commit(context, tx, "trunkOffer.Create", None, &offer).await
}

/// Orders the offer's trunk, which needs `Edit` on the trunk's folder. If that order fails, the offer is
/// pending again.
pub async fn accept(
    context: &OrderContext,
    id: &str,
    body: &Parsed<AcceptOfferRequest>,
) -> Result<Operation> {
    ordering::submit(context, "AcceptOffer", &body.sent, || async {
        let offer = visible_offer(context, id).await?;
        require_tenant(context, &offer).await?;
        offer.require_open(now())?;
        let (request, mut faults) = body.parts()?;
        let inventory = context.require_inventory().await?;
        let (cluster, _) = or_not_found("offer", id, inventory.device(&offer.device))?;
        let trunk = Trunk {
            placement: Some(Placement {
                cluster: cluster.id.clone(),
                device: offer.device,
                ports: vec![offer.port],
            }),
            diversity_group: Name::optional(
                "diversityGroup",
                &request.diversity_group,
                &mut faults,
            ),
            offer: Some(offer.id),
            ..Trunk::new(offer.pop, offer.capacity, Joint::of_partner(offer.partner))
        };
        let (after, mut faults): (_, Faults) =
            changing::new_resource(context, &body.value, Spec::Trunk(trunk), faults).await?;
        context.caller.require(Permission::Edit, after.target())?;
        if after.organization_id != offer.organization {
            let advice = "The offer is for another organization. Use one of its folders.";
            faults.add("folderId", Reason::OtherOrganization, advice);
        }
        Ok((
            Change::Create {
                after: Box::new(after),
            },
            faults,
        ))
    })
    .await
}

/// Needs `Edit` on a folder of the offer's organization.
pub async fn decline(context: &Context, id: &str) -> Result<TrunkOffer> {
    let offer = visible_offer(context, id).await?;
    require_tenant(context, &offer).await?;
    close(
        context,
        &offer.id,
        OfferStatus::Declined,
        "trunkOffer.Decline",
    )
    .await
}

/// Needs `Sell` on the offer's partner.
pub async fn withdraw(context: &Context, id: &str) -> Result<TrunkOffer> {
    let offer = visible_offer(context, id).await?;
    context
        .caller
        .require(Permission::Sell, Target::Partner(&offer.partner))?;
    close(
        context,
        &offer.id,
        OfferStatus::Withdrawn,
        "trunkOffer.Withdraw",
    )
    .await
}

async fn close(
    context: &Context,
    id: &OfferId,
    answer: OfferStatus,
    action: &str,
) -> Result<TrunkOffer> {
    let tx = context.store().begin().await?;
    let before = offers::lock(&tx, id).await?;
    before.require_open(now())?;
    let after = offers::answer(&tx, id, answer).await?;
    commit(context, tx, action, Some(&before), &after).await
}

/// Commits a change of an offer with its event and its audit entry.
async fn commit(
    context: &Context,
    tx: Tx,
    action: &str,
    before: Option<&Offer>,
    after: &Offer,
) -> Result<TrunkOffer> {
    events::record(&[Event::of_offer(after)])?.run(&tx).await?;
    let entry = audit::Event {
        target: after.id.to_string(),
        ..audit::Event::on_organization(action, &after.organization)
    };
    let shown = show(after);
    commit_audited(context, tx, entry, before.map(show).as_ref(), Some(&shown)).await?;
    Ok(shown)
}

async fn visible_offer(context: &Context, id: &str) -> Result<Offer> {
    let offer = offers::get(context.db(), &parse_id("offer", id)?).await?;
    let organizations = visible::organizations(context).await?;
    let is_visible = |offer: &Offer| {
        context
            .caller
            .may(Permission::Sell, Target::Partner(&offer.partner))
            || organizations.is_none_or(|ids| ids.contains(&offer.organization))
    };
    or_not_found("offer", id, offer.filter(is_visible))
}

/// Requires `Edit` somewhere in the offer's organization.
async fn require_tenant(context: &Context, offer: &Offer) -> Result<()> {
    let visible = folders::visible_to(context.db(), &context.caller).await?;
    let is_editor = visible.into_iter().flatten().any(|folder| {
        folder.organization_id == offer.organization
            && context.caller.may(Permission::Edit, folder.target())
    });
    if !is_editor {
        context
            .caller
            .require(Permission::Edit, Target::Organization(&offer.organization))?;
    }
    Ok(())
}

async fn require_open_to_offers(tx: &Tx, partner: &PartnerId, id: &OrganizationId) -> Result<()> {
    let organization = organizations::get(tx, id).await?;
    if organization.is_none_or(|it| it.offboarding_since.is_some()) {
        let advice = "There is no such organization. Ask the tenant for its id.";
        return Err(Refusal::field("organizationId", Reason::UnknownReference, advice).into());
    }
    if offers::count_pending(tx, partner, id).await? >= MAX_PENDING {
        let message = format!(
            "This organization has {MAX_PENDING} pending offers of yours. Withdraw some first."
        );
        return Err(Refusal::new(Reason::QuotaExceeded, message).into());
    }
    Ok(())
}

fn joints_to_sell<'a>(
    inventory: &'a Inventory,
    id: &PartnerId,
    pop: &PopId,
) -> Result<Vec<&'a PartnerJoint>> {
    const POP: &str = "pointOfPresenceId";
    let partner = or_not_found("partner", id.as_str(), inventory.partner(id))?;
    let joints = joints::in_pop(inventory, partner, pop.as_str());
    if joints.is_empty() {
        let advice = format!(
            "{id} has no joint in {pop}. Use one of: {}.",
            listed(inventory.pops_of(partner))
        );
        return Err(Refusal::field(POP, Reason::UnknownReference, advice).into());
    }
    if inventory.pop(pop).is_some_and(|pop| pop.closed) {
        return Err(Refusal::field(
            POP,
            Reason::PopClosed,
            format!("{pop} takes no new trunks. Use another PoP."),
        )
        .into());
    }
    Ok(joints)
}

fn roomiest<'a>(
    inventory: &Inventory,
    joints: &[&'a PartnerJoint],
    committed: &Usage,
    capacity: Capacity,
) -> Result<&'a PartnerJoint, Refusal> {
    let room = |joint: &PartnerJoint| {
        let (limit, speed) = inventory.joint_mbps(joint);
        (i64::from(limit) - joints::mbps_on(joint, committed)).clamp(0, speed.into())
    };
    let best = joints.iter().copied().rev().max_by_key(|joint| room(joint));
    best.filter(|joint| room(joint) >= capacity.mbps().into())
        .ok_or_else(|| {
            let advice = format!(
                "Your joints there have room for {} Mbit/s. Offer less, or withdraw an offer.",
                best.map_or(0, room)
            );
            Refusal::field("capacity", Reason::PartnerCapacityExceeded, advice)
        })
}

fn read_expiry(text: &str) -> Result<Time, Invalid> {
    if text.is_empty() {
        return Ok(trunkline_domain::truncate_to_second(now()) + Offer::DEFAULT_LIFETIME);
    }
    let time = trunkline_domain::parse_time(text)?;
    if time <= now() || time > now() + Offer::MAX_LIFETIME {
        return Err(Invalid::new(
            Reason::OutOfRange,
            "Give a time within the next 90 days.",
        ));
    }
    Ok(time)
}

fn show(offer: &Offer) -> TrunkOffer {
    TrunkOffer {
        id: offer.id.to_string(),
        partner_id: offer.partner.to_string(),
        point_of_presence_id: offer.pop.to_string(),
        capacity: offer.capacity.to_string(),
        organization_id: offer.organization.to_string(),
        description: offer.description.to_string(),
        expires_at: format!("{:?}", offer.expires_at),
        status: offer.status(now()).to_string(),
        created_at: Some(offer.created_at),
        trunk_connection_id: offer
            .trunk
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default(),
    }
}
