//! Turns the database's URL into connection options. No error quotes the URL, because the URL may
//! hold a password.

use sqlx::{
    ConnectOptions,
    postgres::{PgConnectOptions, PgSslMode},
};

use crate::{Error, Result, db::error::connect_error};

/// The parameters that the URL may have. sqlx would log an unknown one with its value and go on,
/// so a mistyped `sslmode` would silently check nothing.
const PARAMETERS: [&str; 12] = [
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
    TARGET,
];
const TARGET: &str = "target_session_attrs";

/// Returns the options for each host of a URL such as `postgres://user@one:5432,two:5432/database`.
pub(crate) fn hosts(url: &str) -> Result<Vec<PgConnectOptions>> {
    let url = without_target(url)?;
    let authority_start = url.find("://").map_or(0, |at| at + "://".len());
    let end = url[authority_start..]
        .find(['/', '?'])
        .map_or(url.len(), |at| authority_start + at);
    let start = url[authority_start..end]
        .rfind('@')
        .map_or(authority_start, |at| authority_start + at + 1);
    url[start..end]
        .split(',')
        .map(|host| options(&[&url[..start], host, &url[end..]].concat()))
        .collect()
}

/// Removes `target_session_attrs`, with which libpq chooses among hosts. sqlx does not know that
/// parameter, and Trunkline always takes the host that accepts writes.
fn without_target(url: &str) -> Result<String> {
    let Some((base, query)) = url.split_once('?') else {
        return Ok(url.to_owned());
    };
    let mut kept = Vec::new();
    for pair in query.split_terminator('&') {
        match pair.split_once('=') {
            Some((TARGET, "read-write" | "primary" | "any")) => {}
            Some((TARGET, _)) => {
                return Err(Error::internal(format!(
                    "Trunkline writes to its database, so set {TARGET}=read-write"
                )));
            }
            _ => kept.push(pair),
        }
    }
    Ok(format!("{base}?{}", kept.join("&")))
}

fn options(url: &str) -> Result<PgConnectOptions> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(Error::internal(
            "the database URL must look like postgres://user:password@host/database",
        ));
    }
    let pairs = url
        .split_once('?')
        .into_iter()
        .flat_map(|(_, query)| query.split_terminator('&'));
    let names: Vec<_> = pairs
        .map(|pair| pair.split_once('=').map_or(pair, |(name, _)| name))
        .collect();
    if let Some(index) = names.iter().position(|name| !PARAMETERS.contains(name)) {
        let place = index + 1;
        let known = PARAMETERS.join(", ");
        return Err(Error::internal(format!(
            "parameter {place} after the ? in the database URL is none of {known}; \
             in a password, write ? as %3F"
        )));
    }
    let mut options = url.parse::<PgConnectOptions>().map_err(connect_error)?;
    // By default sqlx checks no certificate, and goes without TLS if the server offers none.
    let has_mode = names.contains(&"sslmode")
        || std::env::var("PGSSLMODE").is_ok_and(|mode| mode.parse::<PgSslMode>().is_ok());
    // `hostaddr` overrides the host, and sqlx does not reveal its value, so it counts as remote.
    let has_address = names.contains(&"hostaddr") || std::env::var_os("PGHOSTADDR").is_some();
    if !has_mode && (has_address || !is_local(&options)) {
        options = options.ssl_mode(PgSslMode::VerifyFull);
    }
    if names.contains(&"sslrootcert")
        && !matches!(
            options.get_ssl_mode(),
            PgSslMode::VerifyCa | PgSslMode::VerifyFull
        )
    {
        return Err(Error::internal(
            "the database URL's sslrootcert would not be used; add sslmode=verify-full",
        ));
    }
    // A pooler such as PgBouncer refuses settings in a connection's startup message. So none is
    // sent there, and `primary::SETTINGS` runs once the connection is open.
    Ok(options
        .disable_statement_logging()
        .application_name("trunkline")
        .extra_float_digits(None))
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
            let mode = options(&format!("postgres://{rest}"))
                .unwrap()
                .get_ssl_mode();
            assert_eq!(matches!(mode, PgSslMode::VerifyFull), is_checked, "{rest}");
        }
    }

    #[test]
    fn each_of_several_hosts_gets_the_rest_of_the_url() {
        let url = "postgres://user:a,b@one.example:5433,[::1]/db\
                   ?target_session_attrs=read-write&sslmode=require";
        let shown = |host: &PgConnectOptions| {
            format!(
                "{} {} {:?} {:?}",
                host.get_host(),
                host.get_port(),
                host.get_database(),
                host.get_ssl_mode()
            )
        };
        let parsed: Vec<_> = hosts(url).unwrap().iter().map(shown).collect();
        assert_eq!(
            parsed,
            [
                r#"one.example 5433 Some("db") Require"#,
                r#"[::1] 5432 Some("db") Require"#
            ]
        );
        let message = hosts("postgres://one,two/db?target_session_attrs=standby")
            .unwrap_err()
            .to_string();
        assert!(
            message.contains("set target_session_attrs=read-write"),
            "{message}"
        );
    }

    #[test]
    fn what_would_be_ignored_is_refused_and_not_quoted() {
        for (rest, advice) in [
            (
                "user@host/db?sslmode=require&sslpassword=hunter2",
                "parameter 2 after",
            ),
            (
                "user:hunter2@host/db?ssl_mode=verify-full",
                "parameter 1 after",
            ),
            ("user:5?hunter2@host/db", "write ? as %3F"),
            (
                "user:hunter2@host/db?sslmode=require&sslrootcert=ca.pem",
                "add sslmode=verify-full",
            ),
            (
                "user:hunter2@localhost/db?sslrootcert=ca.pem",
                "add sslmode=verify-full",
            ),
        ] {
            let message = options(&format!("postgres://{rest}"))
                .unwrap_err()
                .to_string();
            assert!(
                message.contains(advice) && !message.contains("hunter2"),
                "{message}"
            );
        }
        for rest in [
            "host/db",
            "host/db?",
            "/db?host=/run/postgresql",
            "host?sslrootcert=ca.pem&sslmode=verify-full",
        ] {
            options(&format!("postgres://{rest}")).unwrap();
        }
    }
}
