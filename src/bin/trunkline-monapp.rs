//! Puts the `monapp` crate's command in a binary. No other crate is named here, so no way into a database is linked.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline_monapp::command::main().await
}
