//! How an agent connects to a device.

use std::{fmt, net::Ipv6Addr, str::FromStr};

use crate::{
    Invalid, Reason,
    id::check_word,
    text::{named_enum, serde_as_text},
};

named_enum!(
    /// An SSH algorithm that OpenSSH no longer offers by default, because it is weak.
    LegacySshAlgorithm, "an older SSH algorithm" {
    Group14Sha1 = "diffie-hellman-group14-sha1",
    GroupExchangeSha1 = "diffie-hellman-group-exchange-sha1",
    Group1Sha1 = "diffie-hellman-group1-sha1",
    SshRsa = "ssh-rsa",
    Aes128Cbc = "aes128-cbc",
    Aes192Cbc = "aes192-cbc",
    Aes256Cbc = "aes256-cbc",
    TripleDesCbc = "3des-cbc",
    HmacSha1Truncated = "hmac-sha1-96",
    HmacMd5 = "hmac-md5",
});

#[derive(Clone, Debug, PartialEq)]
pub enum Connect {
    Sim,
    /// Neither the user nor the host can be mistaken for an option, or contain shell syntax. An
    /// IPv6 host is stored without brackets.
    Ssh {
        user: String,
        host: String,
        port: u16,
    },
}

serde_as_text!(Connect);

impl Connect {
    /// The host and the port, spelled in one way. Two users at one address reach the same device.
    pub(super) fn address(&self) -> String {
        match self {
            Self::Sim => self.to_string(),
            Self::Ssh { host, port, .. } => match host.parse::<Ipv6Addr>() {
                Ok(address) => format!("[{address}]:{port}"),
                Err(_) => format!("{}:{port}", host.trim_end_matches('.').to_lowercase()),
            },
        }
    }
}

impl FromStr for Connect {
    type Err = Invalid;

    /// The error message does not quote the text, which may contain a password.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if text.eq_ignore_ascii_case("sim") {
            return Ok(Self::Sim);
        }
        let advice = "Use sim, or ssh://user@host:22 with no password: credentials are the agent's own settings.";
        parse_ssh_url(text).ok_or_else(|| {
            Invalid::new(
                Reason::InvalidValue,
                format!("This is not a way to connect. {advice}"),
            )
        })
    }
}

fn parse_ssh_url(text: &str) -> Option<Connect> {
    let (_, rest) = text
        .split_once("://")
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("ssh"))?;
    let (user, address) = rest.split_once('@')?;
    check_word(user, "a user", 32, "-_.").ok()?;
    let (host, port) = match address.strip_prefix('[') {
        Some(rest) => rest
            .split_once(']')
            .filter(|(host, _)| host.parse::<Ipv6Addr>().is_ok())?,
        None => {
            let (host, port) = address.split_at(address.find(':').unwrap_or(address.len()));
            check_word(host, "a host", 253, "-_.").ok()?;
            (host, port)
        }
    };
    let port = if port.is_empty() {
        22
    } else {
        port.strip_prefix(':')?
            .parse()
            .ok()
            .filter(|port| *port != 0)?
    };
    Some(Connect::Ssh {
        user: user.to_owned(),
        host: host.to_owned(),
        port,
    })
}

impl fmt::Display for Connect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sim => f.write_str("sim"),
            Self::Ssh { user, host, port } if host.contains(':') => {
                write!(f, "ssh://{user}@[{host}]:{port}")
            }
            Self::Ssh { user, host, port } => write!(f, "ssh://{user}@{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connect_string_cannot_smuggle_an_option_or_a_password() {
        for (text, normal) in [
            ("ssh://ops@edge.example", "ssh://ops@edge.example:22"),
            ("ssh://a@[::1]:2", "ssh://a@[::1]:2"),
        ] {
            assert_eq!(text.parse::<Connect>().unwrap().to_string(), normal);
        }
        for bad in [
            "ssh://-oProxyCommand=x@h",
            "ssh://u@-h",
            "ssh://u:secret@h",
            "ssh://h",
            "ssh://u@h:0",
            "ssh://u@h x",
        ] {
            assert!(
                !bad.parse::<Connect>()
                    .unwrap_err()
                    .description
                    .contains("secret"),
                "{bad}"
            );
        }
    }
}
