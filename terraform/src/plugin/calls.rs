//! Routes each gRPC call of the plugin protocol to the provider.

use hyper::{Request, Response, body::Incoming};
use tokio_util::sync::CancellationToken;
use tonic::{Status, body::Body, server::Grpc};
use tonic_prost::ProstCodec;

use super::{
    conversions::{self, decode, diagnostics, encode},
    messages::*,
};
use crate::{
    api::Api,
    diagnostic::Result,
    planning::{Plan, Predecessor},
    provider::Provider,
    resources::Change,
    value::Value,
};

// Terraform plans a replacement in two calls, and passes the first one's private data to the second.
// With `-replace`, nothing else tells the provider that the prior resource is to go.
const PROTECTED: &[u8] = b"protected";
const UNPROTECTED: &[u8] = b"unprotected";

pub struct Plugin {
    provider: Provider,
    /// It is cancelled when Terraform has no more use for the plugin.
    pub dismissed: CancellationToken,
}

impl Plugin {
    pub fn new() -> Self {
        Self {
            provider: Provider::new(),
            dismissed: CancellationToken::new(),
        }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let path = request.uri().path().to_owned();
        match path.trim_start_matches("/tfplugin6.Provider/") {
            "GetProviderSchema" => unary(request, |Empty {}| async { self.schemas() }).await,
            "ValidateResourceConfig" => unary(request, |it| async { self.validate(it) }).await,
            "ConfigureProvider" => unary(request, |it| self.configure(it)).await,
            "UpgradeResourceState" => unary(request, |it| async { upgrade(it) }).await,
            "ReadResource" => unary(request, |it| self.read(it)).await,
            "PlanResourceChange" => unary(request, |it| self.plan(it)).await,
            "ApplyResourceChange" => unary(request, |it| self.apply(it)).await,
            "ImportResourceState" => unary(request, |it| self.import(it)).await,
            "ReadDataSource" => unary(request, |it| self.read_data(it)).await,
            "ValidateProviderConfig" | "ValidateDataResourceConfig" | "GetFunctions" => {
                acknowledge(request).await
            }
            "StopProvider" => {
                self.provider.interrupted.cancel();
                acknowledge(request).await
            }
            "/plugin.GRPCController/Shutdown" => {
                self.dismissed.cancel();
                acknowledge(request).await
            }
            _ => Status::unimplemented(path).into_http(),
        }
    }

    fn schemas(&self) -> SchemaReply {
        let resources = self.provider.resources.iter();
        let data_sources = self.provider.data_sources.iter();
        SchemaReply {
            provider: conversions::schema(&Api::settings()),
            resources: resources
                .map(|(name, it)| (name.to_string(), conversions::schema(it.schema())))
                .collect(),
            data_sources: data_sources
                .map(|(name, it)| (name.to_string(), conversions::schema(&it.schema)))
                .collect(),
            capabilities: ServerCapabilities { plan_destroy: true },
        }
    }

    fn validate(&self, request: ValueRequest) -> DiagnosticsReply {
        let found = decode(&request.value)
            .and_then(|config| self.provider.validate(&request.type_name, &config));
        DiagnosticsReply {
            diagnostics: diagnostics(found.unwrap_or_else(|errors| errors)),
        }
    }

    async fn configure(&self, request: ValueRequest) -> DiagnosticsReply {
        let result = async { self.provider.configure(&decode(&request.value)?).await };
        DiagnosticsReply {
            diagnostics: diagnostics(result.await.err().unwrap_or_default()),
        }
    }

    async fn read(&self, request: ValueRequest) -> ValueReply {
        let state = async {
            self.provider
                .read(&request.type_name, &decode(&request.value)?)
                .await
        };
        value_reply(state.await)
    }

    async fn read_data(&self, request: ValueRequest) -> ValueReply {
        let state = async {
            self.provider
                .read_data(&request.type_name, &decode(&request.value)?)
                .await
        };
        value_reply(state.await)
    }

    async fn plan(&self, request: ChangeRequest) -> PlanReply {
        let mut private = UNPROTECTED;
        let plan = async {
            let prior = decode(&request.prior_state)?;
            let config = decode(&request.config)?;
            if Predecessor::of(&prior) == Predecessor::Protected {
                private = PROTECTED;
            }
            let predecessor = match request.private.as_slice() {
                PROTECTED if prior.is_null() => Some(Predecessor::Protected),
                UNPROTECTED if prior.is_null() => Some(Predecessor::Unprotected),
                _ => None,
            };
            self.provider
                .plan(&request.type_name, &prior, &config, predecessor)
                .await
        };
        let plan = plan.await.unwrap_or_else(|diagnostics| Plan {
            diagnostics,
            ..Plan::default()
        });
        PlanReply {
            planned_state: encode(&plan.state),
            requires_replace: plan
                .replacing
                .iter()
                .map(|it| conversions::path(it))
                .collect(),
            private: private.to_vec(),
            diagnostics: diagnostics(plan.diagnostics),
        }
    }

    async fn apply(&self, request: ChangeRequest) -> ApplyReply {
        let applied = async {
            let change = Change {
                prior: &decode(&request.prior_state)?,
                planned: &decode(&request.planned_state)?,
                config: &decode(&request.config)?,
            };
            self.provider.apply(&request.type_name, change).await
        };
        let (new_state, found) = match applied.await {
            Ok((state, warnings)) => (encode(&state), warnings),
            // A failed create leaves no state. Terraform would mark one as tainted, and destroy a
            // link that only needed more time.
            Err(errors) => (request.prior_state, errors),
        };
        ApplyReply {
            new_state,
            diagnostics: diagnostics(found),
        }
    }

    async fn import(&self, request: ImportRequest) -> ImportReply {
        let mut reply = ImportReply::default();
        match self.provider.import(&request.type_name, &request.id).await {
            Ok(state) => reply.resources.push(ImportedResource {
                type_name: request.type_name,
                state: encode(&state),
            }),
            Err(errors) => reply.diagnostics = diagnostics(errors),
        }
        reply
    }
}

/// Attributes are only ever added, and Terraform makes the missing ones null. So a stored state
/// needs no conversion.
fn upgrade(request: UpgradeRequest) -> ValueReply {
    let state = DynamicValue {
        message_pack: Vec::new(),
        json: request.raw_state.json,
    };
    ValueReply {
        state: Some(state),
        diagnostics: Vec::new(),
    }
}

fn value_reply(state: Result<Value>) -> ValueReply {
    ValueReply {
        state: state.as_ref().ok().map(encode),
        diagnostics: diagnostics(state.err().unwrap_or_default()),
    }
}

async fn acknowledge(request: Request<Incoming>) -> Response<Body> {
    unary(request, |Empty {}| async { Empty {} }).await
}

async fn unary<In, Out, Answer>(
    request: Request<Incoming>,
    answer: impl Fn(In) -> Answer,
) -> Response<Body>
where
    In: prost::Message + Default + 'static,
    Out: prost::Message + 'static,
    Answer: Future<Output = Out>,
{
    let service = tower::service_fn(|request: tonic::Request<In>| {
        let answer = answer(request.into_inner());
        async { Ok(tonic::Response::new(answer.await)) }
    });
    Grpc::new(ProstCodec::<Out, In>::default())
        .unary(service, request)
        .await
}
