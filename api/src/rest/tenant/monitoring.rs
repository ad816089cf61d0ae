//! The routes that show how a link is doing: its health, its diagnosis and its looking glass.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::monitoring::{diagnosis, health, looking_glass};
use trunkline_wire::{
    health::Health,
    link::{Diagnosis, Routes},
};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct HealthRoutes;

#[OpenApi(prefix_path = "/cic/v1")]
impl HealthRoutes {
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

pub struct DiagnosisRoutes;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl DiagnosisRoutes {
    /// Name what is wrong with a trunk, and what to do
    #[oai(
        path = "/trunkConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnoseTrunkConnection"
    )]
    async fn of_trunk(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        Ok(Json(diagnosis::of_trunk(&call, &id).await?))
    }

    /// Name the first broken layer of a private connection, and what to do
    #[oai(
        path = "/privateConnections/:id/_verb/diagnose",
        method = "post",
        operation_id = "diagnosePrivateConnection"
    )]
    async fn private(&self, call: Call, id: Path<String>) -> Reply<Diagnosis> {
        Ok(Json(
            diagnosis::of_connection(&call, Kind::PrivateConnection, &id).await?,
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
            diagnosis::of_connection(&call, Kind::PublicConnection, &id).await?,
        ))
    }
}

pub struct LookingGlassRoutes;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl LookingGlassRoutes {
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
            looking_glass::get_routes(&call, Kind::PrivateConnection, &id).await?,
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
            looking_glass::get_routes(&call, Kind::PublicConnection, &id).await?,
        ))
    }
}
