//! Says when a trunk's billing began. Monapp is what activates a trunk.

use trunkline_domain::{id::ResourceId, resource::Kind};
use trunkline_entities::{Db, billing::activations, monitoring::readings};
use trunkline_wire::billing::*;

use crate::{Context, Result, visible};

/// Returns when and why billing began for a trunk that the caller may see, or else when it begins
/// at the latest.
pub async fn get(context: &Context, id: &str) -> Result<Activation> {
    let trunk = visible::resource(context, Kind::Trunk, id).await?.resource;
    let mut activation = activation_of(context.db(), &trunk.id).await?;
    if activation.activated_at.is_none() {
        let age = readings::activation_age(context.db()).await?;
        activation.due_at = age.map(|age| trunk.created_at + age);
    }
    Ok(activation)
}

/// Returns a trunk's activation, which is empty until the trunk's billing begins.
pub(crate) async fn activation_of(db: &impl Db, trunk: &ResourceId) -> Result<Activation> {
    let Some(activation) = activations::get(db, trunk).await? else {
        return Ok(Activation::default());
    };
    Ok(Activation {
        due_at: None,
        activated_at: Some(activation.at),
        reason: activation.reason.to_string(),
        connection_id: activation.connection.unwrap_or_default(),
    })
}
