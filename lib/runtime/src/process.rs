//! Handles the process's dealings with its surroundings: signals, systemd, output and the exit
//! code.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Returns a token that SIGTERM or Ctrl-C cancels. A second signal ends the process at once.
pub fn stop_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        let mut next_signal =
            async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        next_signal().await;
        tracing::info!("stopping");
        signalled.cancel();
        next_signal().await;
        std::process::exit(130);
    });
    Ok(stop)
}

/// Tells systemd that the program has accepted its settings and is running. This does nothing
/// unless systemd started the program.
pub fn announce_ready() {
    if let Err(error) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
        tracing::warn!(%error, "cannot reach the service manager");
    }
}

/// Turns a program's result into its exit code. An error is printed with its causes, and without a
/// backtrace.
pub fn exit_code(result: anyhow::Result<()>) -> std::process::ExitCode {
    let Err(error) = result else {
        return std::process::ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    std::process::ExitCode::FAILURE
}

/// Writes to standard output. It is not an error if the reader, such as `head`, has closed the
/// pipe.
pub fn print(bytes: &[u8]) -> std::io::Result<()> {
    match std::io::Write::write_all(&mut std::io::stdout(), bytes) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error),
        _ => Ok(()),
    }
}
