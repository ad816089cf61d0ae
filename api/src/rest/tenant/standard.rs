//! The routes that every collection has, written once.

/// Declares a collection's standard routes. poem-openapi takes only literal paths and ids, so each is spelled out.
macro_rules! standard_routes {
    ($collection:ident, $tag:literal,
     list: $list_path:literal $list:literal, create: $create:literal,
     get: $item_path:literal $get:literal, update: $update:literal, delete: $delete:literal,
     move: $move_path:literal $move:literal, operations: $operations_path:literal $operations:literal $(,)?) => {
        const _: () = {
            use poem_openapi::param::Path;
            use trunkline_wire::{
                operation::{Operation, OperationList},
                query::{Listing, Mutating, Paging},
                resource::{MoveRequest, Update},
            };
            use $crate::{
                Tag,
                http::{Body, Call, Reply},
            };
            type Message = <$collection as Collection>::Message;

            #[poem_openapi::OpenApi(tag = $tag)]
            impl $collection {
                /// List, oldest first
                #[oai(path = $list_path, method = "get", operation_id = $list)]
                async fn list(
                    &self,
                    call: Call<Listing>,
                ) -> Reply<<$collection as Collection>::List> {
                    call.list::<Self>(None).await
                }

                /// Create
                #[oai(path = $list_path, method = "post", operation_id = $create)]
                async fn create(
                    &self,
                    call: Call<Mutating>,
                    body: Body<Message>,
                ) -> Reply<Operation> {
                    call.create::<Self>(&body).await
                }

                /// Get
                ///
                /// It shows its old values until an operation on it has finished.
                #[oai(path = $item_path, method = "get", operation_id = $get)]
                async fn get(&self, call: Call, id: Path<String>) -> Reply<Message> {
                    call.get::<Self>(&id).await
                }

                /// Update
                ///
                /// Changes the fields in `updateMask`, or without one the fields that are present.
                #[oai(path = $item_path, method = "patch", operation_id = $update)]
                async fn update(
                    &self,
                    call: Call<Mutating>,
                    id: Path<String>,
                    body: Body<Update<Message>>,
                ) -> Reply<Operation> {
                    call.update::<Self, _>(&id, &body).await
                }

                /// Delete
                ///
                /// Refused while it is protected, or while another resource uses it.
                #[oai(path = $item_path, method = "delete", operation_id = $delete)]
                async fn delete(&self, call: Call<Mutating>, id: Path<String>) -> Reply<Operation> {
                    call.delete::<Self>(&id).await
                }

                /// Move to another folder
                #[oai(path = $move_path, method = "post", operation_id = $move)]
                async fn move_to(
                    &self,
                    call: Call<Mutating>,
                    id: Path<String>,
                    body: Body<MoveRequest>,
                ) -> Reply<Operation> {
                    call.move_to::<Self>(&id, &body).await
                }

                /// List its operations, newest first
                #[oai(path = $operations_path, method = "get", operation_id = $operations)]
                async fn operations(
                    &self,
                    call: Call<Paging>,
                    id: Path<String>,
                ) -> Reply<OperationList> {
                    call.history(Self::KIND, &id).await
                }
            }
        };
    };
}

pub(super) use standard_routes;
