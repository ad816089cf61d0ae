//! From the database's URL to a connection's options. No error quotes the URL, which holds a password.

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use crate::{Error, Result, store::unreachable};

/// sqlx would log any other with its value, and go on. A mistyped `sslmode` would then check nothing.
const PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "hostaddr",
    "port",
    "dbname",
    "user",
    "password",
    "options",
];

pub(crate) fn options(url: &str) -> Result<PgConnectOptions> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(Error::internal("the database URL must look like postgres://user:password@host/database"));
    }
    let pairs = url.split_once('?').into_iter().flat_map(|(_, query)| query.split_terminator('&'));
    let names: Vec<_> = pairs.map(|pair| pair.split_once('=').map_or(pair, |(name, _)| name)).collect();
    if let Some(index) = names.iter().position(|name| !PARAMETERS.contains(name)) {
        let (place, known) = (index + 1, PARAMETERS.join(", "));
        return Err(Error::internal(format!(
            "parameter {place} after the ? in the database URL is none of {known}; in a password, write ? as %3F"
        )));
    }
    let mut options = url.parse::<PgConnectOptions>().map_err(unreachable)?;
    // sqlx's default checks no certificate, and does without TLS if the other end says that it has none.
    let has_mode =
        names.contains(&"sslmode") || std::env::var("PGSSLMODE").is_ok_and(|it| it.parse::<PgSslMode>().is_ok());
    // `hostaddr` takes the host's place, and sqlx does not say what it is.
    let has_address = names.contains(&"hostaddr") || std::env::var_os("PGHOSTADDR").is_some();
    if !has_mode && (has_address || !is_local(&options)) {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    if names.contains(&"sslrootcert") && !matches!(options.get_ssl_mode(), PgSslMode::VerifyCa | PgSslMode::VerifyFull)
    {
        return Err(Error::internal("the database URL's sslrootcert would not be used; add sslmode=verify-full"));
    }
    // A frozen server must not keep its row locks from the others. Its waiting transactions must give up before the
    // holder is ended, or each would get the lock in turn and hold it for as long again.
    let settings = [("idle_in_transaction_session_timeout", "4s"), ("lock_timeout", "3s"), ("jit", "off")];
    Ok(options.disable_statement_logging().application_name("trunkline").options(settings))
}

fn is_local(options: &PgConnectOptions) -> bool {
    let host = options.get_host();
    options.get_socket().is_some() || host.starts_with('/') || trunkline_tls::is_this_machine(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machines_certificate_is_checked_unless_the_url_says_otherwise() {
        for (rest, is_checked) in [
            ("db.example/db", true),
            ("192.0.2.1/db?sslrootcert=ca.pem", true),
            ("localhost/db?host=db.example", true),
            ("localhost/db?hostaddr=192.0.2.1", true),
            ("db.example/db?sslmode=disable", false),
            ("localhost/db", false),
            ("[::1]/db", false),
            ("/db?host=/run/postgresql", false),
        ] {
            let mode = options(&format!("postgres://{rest}")).unwrap().get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_checked, "{rest}");
        }
    }

    #[test]
    fn what_would_be_ignored_is_refused_and_not_quoted() {
        for (rest, advice) in [
            ("user@host/db?sslmode=require&sslpassword=hunter2", "parameter 2 after"),
            ("user:hunter2@host/db?ssl_mode=verify-full", "parameter 1 after"),
            ("user:5?hunter2@host/db", "write ? as %3F"),
            ("user:hunter2@host/db?sslmode=require&sslrootcert=ca.pem", "add sslmode=verify-full"),
            ("user:hunter2@localhost/db?sslrootcert=ca.pem", "add sslmode=verify-full"),
        ] {
            let said = options(&format!("postgres://{rest}")).unwrap_err().to_string();
            assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
        }
        for rest in ["host/db", "host/db?", "/db?host=/run/postgresql", "host?sslrootcert=ca.pem&sslmode=verify-full"] {
            options(&format!("postgres://{rest}")).unwrap();
        }
    }
}
