//! The looking glass shows a connection's routes. The server stores a request for them, a monapp
//! takes that request and reads the edge router, and the server waits for the answer.

use std::time::Duration;

use tokio::time::Instant;
use trunkline_domain::{
    Reason, Refusal,
    access::Permission,
    id::DeviceName,
    resource::Kind,
    telemetry::{Watched, Watchlist},
};
use trunkline_entities::monitoring::{looking_glass, readings};
use trunkline_wire::{
    link::Routes,
    monapp::{Look, LookAnswer, Looks, TakeLooksRequest},
    query::WaitQuery,
    resource::Empty,
};
use trunkline_workflows::{
    accept::require_active,
    engine::{Engine, RECHECK_INTERVAL, signals::Topic},
};

use crate::{
    Context, Error, Result,
    request::{Parsed, timeout},
    resources::placed::PlacedConnection,
    visible,
};

/// How long to wait for monapp's answer. This is less than a client waits for any reply.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a connection's routes are read.
#[derive(PartialEq)]
struct Location {
    edge: DeviceName,
    connection: Watched,
}

/// Returns the routes and neighbours of an ACTIVE connection that the caller may see.
pub async fn get_routes(context: &Context, kind: Kind, id: &str) -> Result<Routes> {
    let location = locate(context, kind, id).await?;
    context.release_turn();
    let routes = ask_monapp(context.engine(), &location).await?;
    // The connection's VRF may have passed to another tenant during the wait. If the connection has
    // the same VRF before and after, the routes are its own.
    if locate(context, kind, id).await? != location {
        let message = "The connection moved while it was read. Try again.";
        return Err(Refusal::new(Reason::ConcurrentChange, message).into());
    }
    Ok(routes)
}

/// Gives a monapp the requests for the devices whose leases it holds, which needs `Monitor`.
/// Returns as soon as there are any, or else at the timeout.
pub async fn take_requests(
    context: &Context,
    params: &WaitQuery,
    body: &Parsed<TakeLooksRequest>,
) -> Result<Looks> {
    context.require(Permission::Monitor)?;
    let monapp = body.strict()?.monapp_id;
    let deadline = Instant::now() + timeout(params)?;
    let engine = context.engine();
    let mut listener = engine.signals.listen(Topic::looking_glass_requests());
    let taken = loop {
        let taken = looking_glass::take(context.db(), &monapp).await?;
        let time_left = deadline.saturating_duration_since(Instant::now());
        if !taken.is_empty() || time_left.is_zero() || engine.stopping.is_cancelled() {
            break taken;
        }
        engine.wait_for_change(&mut listener, time_left).await;
    };
    drop(listener);

    let inventory = context.inventory().await?;
    let show = |(device, connection)| {
        let (_, edge) = inventory.as_ref()?.device(&device)?;
        Some(Look {
            edge: edge.clone(),
            connection,
        })
    };
    Ok(Looks {
        looks: taken.into_iter().filter_map(show).collect(),
    })
}

/// Stores a monapp's answer and wakes whoever waits for it, which needs `Monitor`.
pub async fn answer_request(context: &Context, body: &Parsed<LookAnswer>) -> Result<Empty> {
    context.require(Permission::Monitor)?;
    let LookAnswer { connection, seen } = body.strict()?;
    looking_glass::answer(context.db(), &connection, seen.as_ref()).await?;
    context
        .engine()
        .signal(Topic::looking_glass_reply(&connection.id));
    Ok(Empty {})
}

/// Finds a connection's edge router, and refuses a connection that is being changed.
async fn locate(context: &Context, kind: Kind, id: &str) -> Result<Location> {
    require_active(&visible::resource(context, kind, id).await?)?;
    let PlacedConnection {
        resource,
        trunk_resource,
        trunk,
        ..
    } = PlacedConnection::load(context, kind, id).await?;
    let inventory = context.require_inventory().await?;
    let resources = [resource, trunk_resource]
        .map(|resource| (resource.id.clone(), resource))
        .into();
    let find = || {
        let (cluster, switch) = inventory.device(&trunk.placement.as_ref()?.device)?;
        let edge = cluster.device(switch.edge_name())?;
        Some(Location {
            edge: edge.name.clone(),
            connection: Watchlist::new(cluster, edge, &resources).links.pop()?,
        })
    };
    find().ok_or_else(|| Error::internal("an ACTIVE connection has no edge"))
}

async fn ask_monapp(engine: &Engine, location: &Location) -> Result<Routes> {
    let Location { edge, connection } = location;
    let db = engine.store.db();
    let mut listener = engine
        .signals
        .listen(Topic::looking_glass_reply(&connection.id));
    let refuse = |cause: &str| {
        let message = format!("{cause} Try again in a minute, then tell support.");
        Err(Refusal::new(Reason::NotMonitored, message).into())
    };
    if !readings::has_reader(db, edge).await? {
        return refuse("The edge router is not being read now.");
    }
    looking_glass::ask(db, edge, connection).await?;
    engine.signal(Topic::looking_glass_requests());
    let deadline = Instant::now() + ANSWER_TIMEOUT;
    loop {
        match looking_glass::answer_to(db, connection).await? {
            Some((time, Some(seen))) => {
                return Ok(Routes {
                    read_at: Some(time),
                    seen,
                });
            }
            Some((_, None)) => return refuse("The edge router could not be read."),
            None if Instant::now() >= deadline || engine.stopping.is_cancelled() => {
                return refuse("The edge router gave no answer in time.");
            }
            None => _ = listener.wait(RECHECK_INTERVAL).await,
        }
    }
}
