//! How links are doing, as monapp last read them. The API itself never talks to a device.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::monitoring::health;
use trunkline_wire::health::Health;

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Healths;

#[OpenApi(prefix_path = "/cic/v1")]
impl Healths {
    /// Get a trunk's link state, light levels and recent traffic
    #[oai(
        path = "/trunkConnections/:id/health",
        method = "get",
        operation_id = "getTrunkConnectionHealth",
        tag = "Tag::Trunks"
    )]
    async fn trunk(&self, call: Call, id: Path<String>) -> Reply<Health> {
        Ok(Json(health::get(&call, Kind::Trunk, &id).await?))
    }

    /// Get a private connection's link and BGP state, and its recent traffic
    #[oai(
        path = "/privateConnections/:id/health",
        method = "get",
        operation_id = "getPrivateConnectionHealth",
        tag = "Tag::Connections"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Health> {
        Ok(Json(
            health::get(&call, Kind::PrivateConnection, &id).await?,
        ))
    }

    /// Get a public connection's link and BGP state, and its recent traffic
    #[oai(
        path = "/publicConnections/:id/health",
        method = "get",
        operation_id = "getPublicConnectionHealth",
        tag = "Tag::Connections"
    )]
    async fn public(&self, call: Call, id: Path<String>) -> Reply<Health> {
        Ok(Json(health::get(&call, Kind::PublicConnection, &id).await?))
    }
}
