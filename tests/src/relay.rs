//! A NAT between Trunkline and a server.

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};
use tokio_util::task::AbortOnDropHandle;

/// Passes connections on to its target.
pub struct Relay {
    /// As `host:port`.
    pub address: String,
    target: watch::Sender<String>,
    forgetting: watch::Sender<()>,
    hanging_up: watch::Sender<()>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let target = watch::Sender::new(target.to_owned());
        let [forgetting, hanging_up] = [(); 2].map(watch::Sender::new);
        let signals = (target.clone(), forgetting.clone(), hanging_up.clone());
        let task = tokio::spawn(async move {
            let (target, forgetting, hanging_up) = signals;
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(pass(
                    client,
                    target.borrow().clone(),
                    forgetting.subscribe(),
                    hanging_up.clone(),
                ));
            }
        });
        Self {
            address,
            target,
            forgetting,
            hanging_up,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// For the connections from now on. With an empty target, they are accepted and never answered.
    pub fn lead_to(&self, target: &str) {
        self.target.send_replace(target.to_owned());
    }

    /// Passes nothing more on the connections that it has, and tells neither end. New ones work.
    pub fn forget(&self) {
        self.forgetting.send_replace(());
    }

    /// Closes those that it has forgotten, as the server's keep-alive would in the end.
    pub fn hang_up(&self) {
        self.hanging_up.send_replace(());
    }
}

async fn pass(
    mut client: TcpStream,
    target: String,
    mut forgotten: watch::Receiver<()>,
    hanging_up: watch::Sender<()>,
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
        _ = forgotten.changed() => drop(hanging_up.subscribe().changed().await),
        _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
    }
    Ok(())
}
