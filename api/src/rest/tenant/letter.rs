//! The letter of authorization, which a tenant gives to the site to have its fibre run.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::resources::letter;
use trunkline_wire::link::LetterOfAuthorization;

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct Letters;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl Letters {
    /// Get the letter of authorization for a trunk's cross-connects
    #[oai(
        path = "/trunkConnections/:id/letterOfAuthorization",
        method = "get",
        operation_id = "getLetterOfAuthorization"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<LetterOfAuthorization> {
        Ok(Json(letter::get(&call, &id).await?))
    }
}
