//! The `trunkline-agent` binary. It uses no crate of the workspace but `agent`, so no database
//! client is linked into it.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline_agent::command::main().await
}
