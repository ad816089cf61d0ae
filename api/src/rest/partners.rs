//! The routes with which a partner sells on its joints, and a tenant answers its offers.

use poem_openapi::{OpenApi, param::Path};
use trunkline_service::partners::{joints, offers};
use trunkline_wire::{
    offers::*,
    operation::Operation,
    query::{MutationQuery, Paging},
};

use crate::{
    http::{Body, Call, Json, Reply},
    rest::Tag,
};

pub struct Partners;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Trunks")]
impl Partners {
    /// List a partner's joints, with what is sold and free on each
    #[oai(
        path = "/partners/:id/joints",
        method = "get",
        operation_id = "listPartnerJoints"
    )]
    async fn list_joints(&self, call: Call<Paging>, id: Path<String>) -> Reply<PartnerJointList> {
        Ok(Json(joints::list(&call, &id, &call.params).await?))
    }

    /// List the offers that the caller has made or got, newest first
    ///
    /// With a filter, a page may be short or empty and still have a next.
    #[oai(
        path = "/trunkOffers",
        method = "get",
        operation_id = "listTrunkOffers"
    )]
    async fn list(&self, call: Call<OfferListing>) -> Reply<TrunkOfferList> {
        Ok(Json(offers::list(&call, &call.params).await?))
    }

    /// Offer a trunk to an organization
    #[oai(
        path = "/trunkOffers",
        method = "post",
        operation_id = "createTrunkOffer"
    )]
    async fn create(&self, call: Call, body: Body<TrunkOffer>) -> Reply<TrunkOffer> {
        Ok(Json(offers::create(&call, &body).await?))
    }

    /// Get an offer
    #[oai(
        path = "/trunkOffers/:id",
        method = "get",
        operation_id = "getTrunkOffer"
    )]
    async fn get(&self, call: Call, id: Path<String>) -> Reply<TrunkOffer> {
        Ok(Json(offers::get(&call, &id).await?))
    }

    /// Accept an offer
    ///
    /// The operation creates the trunk. If it fails, the offer is pending again.
    #[oai(
        path = "/trunkOffers/:id/_verb/accept",
        method = "post",
        operation_id = "acceptTrunkOffer"
    )]
    async fn accept(
        &self,
        call: Call<MutationQuery>,
        id: Path<String>,
        body: Body<AcceptOfferRequest>,
    ) -> Reply<Operation> {
        Ok(Json(offers::accept(&call.into_order(), &id, &body).await?))
    }

    /// Decline an offer
    #[oai(
        path = "/trunkOffers/:id/_verb/decline",
        method = "post",
        operation_id = "declineTrunkOffer"
    )]
    async fn decline(&self, call: Call, id: Path<String>) -> Reply<TrunkOffer> {
        Ok(Json(offers::decline(&call, &id).await?))
    }

    /// Take an offer back
    #[oai(
        path = "/trunkOffers/:id/_verb/withdraw",
        method = "post",
        operation_id = "withdrawTrunkOffer"
    )]
    async fn withdraw(&self, call: Call, id: Path<String>) -> Reply<TrunkOffer> {
        Ok(Json(offers::withdraw(&call, &id).await?))
    }
}
