//! The commands that work directly on an installation's database.
//!
//! Clap's errors quote the value that was refused, so clap takes the secrets as plain strings and
//! this file parses them.

use std::time::Duration;

use anyhow::{Context, anyhow};
use trunkline_domain::{
    access::{Grant, Role, Scope},
    id::Subject,
};
use trunkline_entities::{
    Store,
    accounts::{self, restore},
    db::cipher::Cipher,
    migrate,
    reports::{invariants, review},
    rotation,
};
use trunkline_runtime::duration;

#[derive(clap::Args)]
pub struct Database {
    /// Such as postgres://user:password@host/trunkline. Another machine's certificate is checked unless ?sslmode= says
    /// otherwise, and ?sslrootcert=FILE names its authority
    #[arg(
        long,
        env = "TRUNKLINE_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL"
    )]
    database_url: String,
}

#[derive(clap::Args)]
pub struct StoreOptions {
    #[command(flatten)]
    database: Database,
    /// Encrypts BGP keys: 32 bytes in base64, the same on every server. Make one with `openssl rand -base64 32`
    #[arg(
        long,
        env = "TRUNKLINE_SECRET_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    secret_key: String,
}

#[derive(clap::Args)]
pub struct AdminToken {
    #[command(flatten)]
    store: StoreOptions,
    /// Who the token is for
    #[arg(long, default_value = "admin")]
    subject: Subject,
    /// Such as 30d [default: never]
    #[arg(long, value_parser = duration)]
    expires_in: Option<Duration>,
}

#[derive(clap::Args)]
pub struct FinishRestore {
    #[command(flatten)]
    store: StoreOptions,
    /// Revokes none. Use it only if the dump was made with every server stopped, as when the database is moved
    #[arg(long)]
    keep_tokens: bool,
}

#[derive(clap::Args)]
pub struct RotateKey {
    #[command(flatten)]
    store: StoreOptions,
    /// The key that takes the place of --secret-key
    #[arg(
        long,
        env = "TRUNKLINE_NEW_SECRET_KEY",
        hide_env_values = true,
        value_name = "KEY"
    )]
    new_secret_key: String,
}

impl Database {
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let applied = migrate(&self.database_url)
            .await
            .context("cannot migrate")?;
        match applied {
            0 => println!("The database is up to date."),
            count => println!("Migrations applied: {count}."),
        }
        Ok(())
    }
}

impl StoreOptions {
    pub async fn check(&self) -> anyhow::Result<()> {
        let store = self.open(1).await?;
        for finding in review::findings(&store).await? {
            println!("to review: {}", finding.message);
        }
        let violations = invariants::check(&store).await?;
        for violation in &violations {
            println!("invariant {}: {}", violation.invariant, violation.message);
        }
        anyhow::ensure!(
            violations.is_empty(),
            "violations found: {}",
            violations.len()
        );
        println!("All invariants hold.");
        Ok(())
    }

    /// Migrates and opens the database, but refuses one that still needs `finish-restore`.
    pub async fn open_to_serve(&self, connections: u32) -> anyhow::Result<Store> {
        let store = self.migrate_and_open(connections).await?;
        anyhow::ensure!(
            !restore::is_unfinished(store.db()).await?,
            "this database was restored from a dump, so tokens that were revoked since would work again; \
             run `trunkline finish-restore`"
        );
        Ok(store)
    }

    async fn migrate_and_open(&self, connections: u32) -> anyhow::Result<Store> {
        // A malformed key is refused before the migration changes anything.
        self.cipher()?;
        migrate(&self.database.database_url)
            .await
            .context("cannot migrate")?;
        self.open(connections).await
    }

    async fn open(&self, connections: u32) -> anyhow::Result<Store> {
        Store::open(&self.database.database_url, connections, self.cipher()?)
            .await
            .context("cannot open the database")
    }

    fn cipher(&self) -> anyhow::Result<Cipher> {
        self.secret_key
            .parse()
            .map_err(|advice| anyhow!("--secret-key: {advice}"))
    }
}

impl AdminToken {
    pub async fn run(&self) -> anyhow::Result<()> {
        let tx = self.store.open(1).await?.begin().await?;
        let expires_at = self
            .expires_in
            .map(|duration| trunkline_domain::now() + duration);
        let admin = Grant {
            role: Role::Admin,
            scope: Scope::Installation,
        };
        let secret = accounts::enrol(&tx, &self.subject, &[admin], expires_at).await?;
        tx.commit().await?;
        println!("{secret}");
        Ok(())
    }
}

impl FinishRestore {
    pub async fn run(&self) -> anyhow::Result<()> {
        // The backup may come from an earlier release, so it is migrated first.
        let tx = self.store.migrate_and_open(1).await?.begin().await?;
        let revoked = restore::finish(&tx, self.keep_tokens).await?;
        tx.commit().await?;
        if self.keep_tokens {
            println!("The tokens are kept. The servers may start.");
        } else {
            println!(
                "Tokens revoked: {revoked}. Make an admin's with `trunkline admin-token`, and start the servers."
            );
        }
        Ok(())
    }
}

impl RotateKey {
    pub async fn run(&self) -> anyhow::Result<()> {
        let new_cipher = self
            .new_secret_key
            .parse()
            .map_err(|advice| anyhow!("--new-secret-key: {advice}"))?;
        let old_cipher = self.store.cipher()?;
        let database_url = &self.store.database.database_url;
        let rotated_rows = rotation::rotate(database_url, &old_cipher, &new_cipher)
            .await
            .context("cannot rotate the key")?;
        match rotated_rows {
            Some(rows) => {
                println!("Rows encrypted anew: {rows}. Start the servers with the new key.")
            }
            None => println!("The database is under the new key already."),
        }
        Ok(())
    }
}
