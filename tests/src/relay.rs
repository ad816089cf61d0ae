//! A TCP relay between Trunkline and a server, which can lose connections as a NAT does.

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// Forwards each connection that it accepts to its target.
pub struct Relay {
    /// Where the relay listens, as `host:port`.
    pub address: String,
    target: watch::Sender<String>,
    silence: watch::Sender<()>,
    close: watch::Sender<()>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let target = watch::Sender::new(target.to_owned());
        let silence = watch::Sender::new(());
        let close = watch::Sender::new(());
        let task_target = target.clone();
        let task_silence = silence.clone();
        let task_close = close.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(forward(
                    client,
                    task_target.borrow().clone(),
                    task_silence.subscribe(),
                    task_close.clone(),
                ));
            }
        });
        Self {
            address,
            target,
            silence,
            close,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Sets the target for new connections. With an empty target, they are accepted and never
    /// answered.
    pub fn set_target(&self, target: &str) {
        self.target.send_replace(target.to_owned());
    }

    /// Stops forwarding on the open connections, and tells neither end. New connections work.
    pub fn silence_connections(&self) {
        self.silence.send_replace(());
    }

    /// Closes the connections that were silenced, as the server's keep-alive would in the end.
    pub fn close_silenced(&self) {
        self.close.send_replace(());
    }
}

async fn forward(
    mut client: TcpStream,
    target: String,
    mut silenced: watch::Receiver<()>,
    close: watch::Sender<()>,
) -> std::io::Result<()> {
    if target.is_empty() {
        return tokio::io::copy(&mut client, &mut tokio::io::sink())
            .await
            .map(drop);
    }
    let mut server = TcpStream::connect(target).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::select! {
        biased;
        _ = silenced.changed() => drop(close.subscribe().changed().await),
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
    }
    Ok(())
}
