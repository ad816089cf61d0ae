//! What one token may ask of a server: a rate of requests, and a few at a time.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use trunkline_domain::{
    Reason, Refusal,
    access::{Caller, Role},
    id::TokenId,
};
use trunkline_workflows::turns::{Turn, Turns};

use crate::Result;

/// How much unused allowance a token may save up.
const BURST: Duration = Duration::from_secs(2);
/// Of one token's requests, with those that wait for their turn and the long polls.
const MOST_OPEN: usize = 1_000;

/// A request that waits has been authenticated already, so this also bounds how long a revoked token still works.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub struct Limiter {
    per_second: Option<u32>,
    /// The time up to which each token's allowance is spent.
    spent: Mutex<HashMap<TokenId, Instant>>,
    open: Turns<TokenId>,
    /// `None` for no limit.
    in_flight: Option<Turns<TokenId>>,
}

/// A request's place among those of its token. It lasts until this is dropped.
#[derive(Default)]
pub struct Admission {
    _open: Option<Turn>,
    in_flight: Mutex<Option<Turn>>,
}

impl Limiter {
    pub fn new(rate_limit: Option<u32>, requests_in_flight: Option<usize>) -> Self {
        Self {
            per_second: rate_limit.filter(|rate| *rate > 0),
            spent: Mutex::default(),
            open: Turns::new(MOST_OPEN),
            in_flight: requests_in_flight.filter(|most| *most > 0).map(Turns::new),
        }
    }

    /// Waits until fewer of the token's requests are being worked on than it may have.
    pub async fn admit(&self, token: &TokenId, caller: &Caller) -> Result<Admission, Refusal> {
        self.spend(token)?;
        // One agent or monapp speaks for many clusters, and a lease must not wait behind another cluster's config.
        let is_own_program = caller
            .grants
            .iter()
            .any(|grant| matches!(grant.role, Role::Agent | Role::Monapp));
        let Some(in_flight) = self.in_flight.as_ref().filter(|_| !is_own_program) else {
            return Ok(Admission::default());
        };
        let open = self.open.try_take(token).ok_or_else(|| {
            Refusal::new(
                Reason::RateLimited,
                format!("This token has {MOST_OPEN} requests open. Wait for some to end."),
            )
        })?;
        let turn = tokio::time::timeout(LONGEST_WAIT, in_flight.take(token))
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

    fn spend(&self, token: &TokenId) -> Result<(), Refusal> {
        let Some(rate) = self.per_second else {
            return Ok(());
        };
        let now = Instant::now();
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        if spent.len() == spent.capacity() {
            spent.retain(|_, until| *until > now);
        }
        let until = spent.entry(token.clone()).or_insert(now);
        let next = now.max(*until) + Duration::from_secs(1) / rate;
        if next > now + BURST {
            return Err(Refusal::new(
                Reason::RateLimited,
                format!("This token is limited to {rate} requests a second. Slow down."),
            ));
        }
        *until = next;
        Ok(())
    }
}

impl Admission {
    pub fn step_aside(&self) {
        self.in_flight
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
    }
}
