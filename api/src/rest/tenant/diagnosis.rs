//! `:diagnose` names a link's first broken layer, from monapp's last readings.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::monitoring::diagnosis;
use trunkline_wire::link::Diagnosis;

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Diagnoses;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl Diagnoses {
    /// Name what is wrong with a trunk, and what to do
    #[oai(
        path = "/trunkConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnoseTrunkConnection"
    )]
    async fn trunk(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        Ok(Json(diagnosis::trunk(&call, &id).await?))
    }

    /// Name the first broken layer of a private connection, and what to do
    #[oai(
        path = "/privateConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnosePrivateConnection"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        Ok(Json(
            diagnosis::connection(&call, Kind::PrivateConnection, &id).await?,
        ))
    }

    /// Name the first broken layer of a public connection, and what to do
    #[oai(
        path = "/publicConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnosePublicConnection"
    )]
    async fn public(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        Ok(Json(
            diagnosis::connection(&call, Kind::PublicConnection, &id).await?,
        ))
    }
}
