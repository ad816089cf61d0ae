//! The `trunkline-monapp` binary. It uses no crate of the workspace but `monapp`, so no database
//! client is linked into it.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline_monapp::command::main().await
}
