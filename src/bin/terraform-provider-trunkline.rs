//! The `terraform-provider-trunkline` binary. It uses no crate of the workspace but `terraform`.

#[tokio::main]
async fn main() -> std::process::ExitCode {
    trunkline_terraform::command::main().await
}
