//! Puts the `agent` crate's command in a binary. No other crate is named here, so no way into a database is linked.

/// As the server has.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline_agent::command::main().await
}
