//! The routes that every collection has, written once.

/// Declares a collection's standard routes. poem-openapi takes only literal paths and operation
/// ids, so each must be spelled out.
macro_rules! standard_routes {
    ($routes:ident for $collection:ident, $tag:literal,
     list: $list_path:literal $list:literal, create: $create:literal,
     get: $item_path:literal $get:literal, update: $update:literal, delete: $delete:literal,
     move: $move_path:literal $move:literal, operations: $operations_path:literal $operations:literal $(,)?) => {
        pub struct $routes;

        const _: () = {
            use poem_openapi::param::Path;
            use trunkline_service::{
                messages::collection::Collection,
                operations,
                resources::{changing, reading},
            };
            use trunkline_wire::{
                operation::{Operation, OperationList},
                query::{Listing, MutationQuery, Paging},
                resource::{MoveRequest, Update},
            };
            use $crate::{
                http::{Body, Call, Json, Reply, TaggedJson, TaggedReply},
                rest::Tag,
            };
            type Message = <$collection as Collection>::Message;

            #[poem_openapi::OpenApi(tag = $tag)]
            impl $routes {
                /// List, oldest first
                #[oai(path = $list_path, method = "get", operation_id = $list)]
                async fn list(
                    &self,
                    call: Call<Listing>,
                ) -> Reply<<$collection as Collection>::List> {
                    Ok(Json(
                        reading::list::<$collection>(&call, &call.params).await?,
                    ))
                }

                /// Create
                #[oai(path = $list_path, method = "post", operation_id = $create)]
                async fn create(
                    &self,
                    call: Call<MutationQuery>,
                    body: Body<Message>,
                ) -> Reply<Operation> {
                    let order = call.into_order();
                    Ok(Json(changing::create::<$collection>(&order, &body).await?))
                }

                /// Get
                ///
                /// It shows its old values until an operation on it has finished.
                #[oai(path = $item_path, method = "get", operation_id = $get)]
                async fn get(&self, call: Call, id: Path<String>) -> TaggedReply<Message> {
                    Ok(TaggedJson(reading::get::<$collection>(&call, &id).await?))
                }

                /// Update
                ///
                /// Changes the fields in `updateMask`, or without one the fields that are present.
                #[oai(path = $item_path, method = "patch", operation_id = $update)]
                async fn update(
                    &self,
                    call: Call<MutationQuery>,
                    id: Path<String>,
                    body: Body<Update<Message>>,
                ) -> Reply<Operation> {
                    let order = call.into_order();
                    Ok(Json(
                        changing::update::<$collection, _>(&order, &id, &body).await?,
                    ))
                }

                /// Delete
                ///
                /// Refused while it is protected, or while another resource uses it.
                #[oai(path = $item_path, method = "delete", operation_id = $delete)]
                async fn delete(
                    &self,
                    call: Call<MutationQuery>,
                    id: Path<String>,
                ) -> Reply<Operation> {
                    let order = call.into_order();
                    Ok(Json(changing::delete::<$collection>(&order, &id).await?))
                }

                /// Move to another folder
                #[oai(path = $move_path, method = "post", operation_id = $move)]
                async fn move_to_folder(
                    &self,
                    call: Call<MutationQuery>,
                    id: Path<String>,
                    body: Body<MoveRequest>,
                ) -> Reply<Operation> {
                    let order = call.into_order();
                    Ok(Json(
                        changing::move_to_folder::<$collection>(&order, &id, &body).await?,
                    ))
                }

                /// List its operations, newest first
                #[oai(path = $operations_path, method = "get", operation_id = $operations)]
                async fn operations(
                    &self,
                    call: Call<Paging>,
                    id: Path<String>,
                ) -> Reply<OperationList> {
                    let kind = <$collection>::KIND;
                    Ok(Json(
                        operations::list_for_resource(&call, &call.params, kind, &id).await?,
                    ))
                }
            }
        };
    };
}

pub(super) use standard_routes;
