//! The routes that render the config for the tenant's own router.

use poem_openapi::{OpenApi, param::Path};
use trunkline_domain::resource::Kind;
use trunkline_service::resources::customer_config;
use trunkline_wire::link::{CustomerConfig, CustomerConfigRequest};

use crate::{
    http::{Call, Json, Reply},
    rest::Tag,
};

pub struct CustomerConfigs;

#[OpenApi(prefix_path = "/cic/v1", tag = "Tag::Connections")]
impl CustomerConfigs {
    /// Get the config for the tenant's own end of a private connection
    #[oai(
        path = "/privateConnections/:id/customerConfig",
        method = "get",
        operation_id = "getPrivateCustomerConfig"
    )]
    async fn private(
        &self,
        call: Call<CustomerConfigRequest>,
        id: Path<String>,
    ) -> Reply<CustomerConfig> {
        Ok(Json(
            customer_config::get(&call, &call.params, Kind::PrivateConnection, &id).await?,
        ))
    }

    /// Get the config for the tenant's own end of a public connection
    #[oai(
        path = "/publicConnections/:id/customerConfig",
        method = "get",
        operation_id = "getPublicCustomerConfig"
    )]
    async fn public(
        &self,
        call: Call<CustomerConfigRequest>,
        id: Path<String>,
    ) -> Reply<CustomerConfig> {
        Ok(Json(
            customer_config::get(&call, &call.params, Kind::PublicConnection, &id).await?,
        ))
    }
}
