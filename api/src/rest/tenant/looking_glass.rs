//! A connection's routes, which monapp reads on demand.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::monitoring::looking_glass;
use trunkline_wire::link::Routes;

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct LookingGlasses;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl LookingGlasses {
    /// Get the routes and the neighbours of a private connection
    ///
    /// They are read from the edge router now, or were within 5 s.
    #[oai(
        path = "/privateConnections/:id/lookingGlass",
        method = "get",
        operation_id = "getPrivateLookingGlass"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Routes> {
        Ok(Json(
            looking_glass::look(&call, Kind::PrivateConnection, &id).await?,
        ))
    }

    /// Get the routes and the neighbours of a public connection
    ///
    /// They are read from the edge router now, or were within 5 s.
    #[oai(
        path = "/publicConnections/:id/lookingGlass",
        method = "get",
        operation_id = "getPublicLookingGlass"
    )]
    async fn public(&self, call: Call, id: Path<String>) -> Reply<Routes> {
        Ok(Json(
            looking_glass::look(&call, Kind::PublicConnection, &id).await?,
        ))
    }
}
