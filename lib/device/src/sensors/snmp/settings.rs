//! The port and the credentials with which monapp reads devices over SNMP.

use async_snmp::{Auth, AuthProtocol, MasterKeys, PrivProtocol, UsmConfig};

/// Validated SNMP settings. They hold secrets, so this type has no `Debug`.
#[derive(Clone)]
pub struct Snmp {
    pub(super) port: u16,
    pub(super) credentials: Credentials,
}

#[derive(Clone)]
pub(super) enum Credentials {
    Community(String),
    User(UsmConfig),
}

/// An invalid SNMP setting. The message names the setting, and never quotes its value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SnmpSettingError(&'static str);

/// Builds the v2c community that selects a context, from the plain community and the context's
/// name. Each vendor has its own format.
pub(super) type ContextCommunity = fn(&str, &str) -> String;

impl Snmp {
    pub fn v2c(port: u16, community: &str) -> Result<Self, SnmpSettingError> {
        if community.is_empty() {
            return Err(SnmpSettingError("--snmp-community must not be empty"));
        }
        Ok(Self {
            port,
            credentials: Credentials::Community(community.to_owned()),
        })
    }

    /// Makes SNMPv3 settings. `auth` and `privacy` each pair a protocol with its password.
    pub fn v3(
        port: u16,
        user: &str,
        auth: (AuthProtocol, &str),
        privacy: (PrivProtocol, &str),
    ) -> Result<Self, SnmpSettingError> {
        if !(1..=32).contains(&user.len()) {
            return Err(SnmpSettingError("--snmp-user must have 1 to 32 bytes"));
        }
        // DES is safe only with a stored count of restarts, and monapp keeps no state.
        if matches!(privacy.0, PrivProtocol::Des | PrivProtocol::Des3) {
            return Err(SnmpSettingError(
                "--snmp-privacy-protocol must be a kind of AES",
            ));
        }
        // Deriving a key takes a megabyte of hashing, so it is done once here and not for each
        // context.
        let keys = MasterKeys::new(auth.0, auth.1.as_bytes())
            .map_err(|_| SnmpSettingError("--snmp-auth-password must have at least 8 bytes"))?
            .with_privacy(privacy.0, privacy.1.as_bytes())
            .map_err(|_| SnmpSettingError("--snmp-privacy-password must have at least 8 bytes"))?;
        let user = UsmConfig::new(user.to_owned())
            .with_master_keys(keys)
            .map_err(|_| {
                SnmpSettingError("--snmp-auth-protocol does not go with --snmp-privacy-protocol")
            })?;
        Ok(Self {
            port,
            credentials: Credentials::User(user),
        })
    }

    pub(super) fn auth(&self, context: Option<(&str, ContextCommunity)>) -> Auth {
        match (&self.credentials, context) {
            (Credentials::Community(community), None) => Auth::v2c(community),
            (Credentials::Community(community), Some((context, context_community))) => {
                Auth::v2c(context_community(community, context))
            }
            (Credentials::User(user), None) => user.clone().into(),
            (Credentials::User(user), Some((context, _))) => {
                user.clone().context_name(context.to_owned()).into()
            }
        }
    }
}
