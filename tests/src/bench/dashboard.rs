//! Reads the dashboard's pages over plain HTTP, so that a benchmark needs no browser.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};

use crate::Zones;

static HTTP: LazyLock<reqwest::Client> = LazyLock::new(crate::http);

/// Returns the session's cookie.
pub async fn sign_in(zones: &Zones, token: &str) -> Result<String> {
    let reply = HTTP
        .post(format!("{}/ui/sign-in", zones.address(0)))
        .body(format!("token={token}"))
        .send()
        .await?;
    Ok(reply
        .headers()
        .get("Set-Cookie")
        .context("no session")?
        .to_str()?
        .split(';')
        .next()
        .unwrap()
        .to_owned())
}

/// Fetches a page and discards it. `address` is the part of its path that follows `/ui`.
pub async fn read_page(zones: &Zones, cookie: &str, address: &str) -> Result<()> {
    let reply = HTTP
        .get(format!("{}/ui{address}", zones.address(0)))
        .header("Cookie", cookie)
        .send()
        .await?;
    ensure!(
        reply.status() == 200,
        "/ui{address} gave {}",
        reply.status()
    );
    Ok(reply.bytes().await.map(drop)?)
}
