//! The settings for SNMP. Clap's errors quote the value that was refused, so clap takes the secrets
//! as plain strings and they are checked afterwards.

use anyhow::Context;
use trunkline_device::{AuthProtocol, PrivProtocol, Snmp};

#[derive(clap::Args)]
#[command(next_help_heading = "SNMP, for vendor devices")]
pub struct SnmpOptions {
    /// The UDP port on the host in each device's `connect`
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_PORT",
        default_value = "161",
        value_parser = clap::value_parser!(u16).range(1..),
        value_name = "PORT"
    )]
    snmp_port: u16,
    /// Reads with v2c. The variable keeps it off the command line
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_COMMUNITY",
        hide_env_values = true,
        allow_hyphen_values = true,
        conflicts_with_all = ["snmp_user", "snmp_auth_password", "snmp_privacy_password"],
        value_name = "COMMUNITY"
    )]
    snmp_community: Option<String>,
    /// Reads with v3, authenticated and encrypted
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_USER",
        requires_all = ["snmp_auth_password", "snmp_privacy_password"],
        value_name = "NAME"
    )]
    snmp_user: Option<String>,
    /// md5, sha, sha224, sha256, sha384 or sha512
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_AUTH_PROTOCOL",
        default_value = "sha256",
        value_name = "NAME"
    )]
    snmp_auth_protocol: AuthProtocol,
    /// At least 8 bytes
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_AUTH_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        requires = "snmp_user",
        value_name = "PASSWORD"
    )]
    snmp_auth_password: Option<String>,
    /// aes, aes192-blumenthal, aes256-blumenthal, aes192-cisco or aes256-cisco
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_PRIVACY_PROTOCOL",
        default_value = "aes",
        value_name = "NAME"
    )]
    snmp_privacy_protocol: PrivProtocol,
    /// At least 8 bytes
    #[arg(
        long,
        env = "TRUNKLINE_SNMP_PRIVACY_PASSWORD",
        hide_env_values = true,
        allow_hyphen_values = true,
        requires = "snmp_user",
        value_name = "PASSWORD"
    )]
    snmp_privacy_password: Option<String>,
}

impl SnmpOptions {
    /// Returns `None` if the user has set up neither v2c nor v3.
    pub fn validate(self) -> anyhow::Result<Option<Snmp>> {
        let snmp = if let Some(community) = &self.snmp_community {
            Snmp::v2c(self.snmp_port, community)
        } else if let Some(user) = &self.snmp_user
            && let Some(auth_password) = &self.snmp_auth_password
            && let Some(privacy_password) = &self.snmp_privacy_password
        {
            Snmp::v3(
                self.snmp_port,
                user,
                (self.snmp_auth_protocol, auth_password),
                (self.snmp_privacy_protocol, privacy_password),
            )
        } else {
            return Ok(None);
        };
        snmp.map(Some).context("cannot use SNMP")
    }
}
