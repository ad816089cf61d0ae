//! Limits what one token may ask of this server: how many requests it sends a second, and how many
//! of them are worked on at once.

use std::{
    num::NonZeroU32,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use trunkline_domain::{
    Reason, Refusal,
    access::{Caller, Role},
};
use trunkline_workflows::keyed_semaphore::{KeyedSemaphore, Permit};

/// How many seconds of unused allowance a token may save up.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(2).unwrap();

/// How many requests one token may have open, including long polls and requests that wait for
/// their turn.
const MAX_OPEN_REQUESTS: usize = 1_000;

/// How long a request may wait for its turn. A waiting request is already authenticated, so this
/// also bounds how long a revoked token still works.
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Limiter {
    /// `None` if the rate is not limited.
    rate: Option<RateLimit>,
    open: KeyedSemaphore<String>,
    /// `None` if any number of a token's requests may be worked on at once.
    in_flight: Option<KeyedSemaphore<String>>,
}

/// A request's place among its token's requests. Dropping it frees the place.
#[derive(Default)]
pub(crate) struct Admission {
    _open: Option<Permit>,
    in_flight: Mutex<Option<Permit>>,
}

struct RateLimit {
    per_second: NonZeroU32,
    allowances: DefaultKeyedRateLimiter<String>,
    /// Idle tokens are forgotten whenever more tokens than this are tracked.
    prune_above: AtomicUsize,
}

impl Limiter {
    /// A limit that is `None` or 0 limits nothing.
    pub fn new(rate_limit: Option<u32>, requests_in_flight: Option<usize>) -> Self {
        Self {
            rate: rate_limit.and_then(NonZeroU32::new).map(RateLimit::new),
            open: KeyedSemaphore::new(MAX_OPEN_REQUESTS),
            in_flight: requests_in_flight
                .filter(|limit| *limit > 0)
                .map(KeyedSemaphore::new),
        }
    }

    /// Counts a request against the token's rate, and waits for the request's turn.
    pub async fn admit(&self, token: &String, caller: &Caller) -> Result<Admission, Refusal> {
        if let Some(rate) = &self.rate {
            rate.check(token)?;
        }
        // Agents and monapps take no turns. One of them serves many clusters, and renewing one
        // cluster's lease must not wait behind fetching another cluster's config.
        let is_agent_or_monapp = caller
            .grants
            .iter()
            .any(|grant| matches!(grant.role, Role::Agent | Role::Monapp));
        let Some(in_flight) = self.in_flight.as_ref().filter(|_| !is_agent_or_monapp) else {
            return Ok(Admission::default());
        };
        let open = self.open.try_acquire(token).ok_or_else(|| {
            Refusal::new(
                Reason::RateLimited,
                format!("This token has {MAX_OPEN_REQUESTS} requests open. Wait for some to end."),
            )
        })?;
        let turn = tokio::time::timeout(TURN_TIMEOUT, in_flight.acquire(token))
            .await
            .map_err(|_| {
                Refusal::new(
                    Reason::RateLimited,
                    "This token's earlier requests are taking long. Send fewer at once.",
                )
            })?;
        Ok(Admission {
            _open: Some(open),
            in_flight: Some(turn).into(),
        })
    }
}

impl Admission {
    /// Passes the turn to the token's next request. This request still counts as open.
    pub fn release_turn(&self) {
        self.in_flight
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }
}

impl RateLimit {
    fn new(per_second: NonZeroU32) -> Self {
        let burst = per_second.saturating_mul(BURST_SECONDS);
        Self {
            per_second,
            allowances: RateLimiter::keyed(Quota::per_second(per_second).allow_burst(burst)),
            prune_above: AtomicUsize::new(0),
        }
    }

    fn check(&self, token: &String) -> Result<(), Refusal> {
        // Pruning visits every token, so it runs only after their number has doubled.
        if self.allowances.len() > self.prune_above.load(Ordering::Relaxed) {
            self.allowances.retain_recent();
            self.prune_above
                .store(2 * self.allowances.len(), Ordering::Relaxed);
        }
        self.allowances.check_key(token).map_err(|_| {
            let rate = self.per_second;
            Refusal::new(
                Reason::RateLimited,
                format!("This token is limited to {rate} requests a second. Slow down."),
            )
        })
    }
}
