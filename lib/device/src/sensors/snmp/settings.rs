//! Who monapp is to a device's SNMP agent.

use async_snmp::{Auth, AuthProtocol, MasterKeys, PrivProtocol, UsmConfig};

/// It holds secrets, so it has no `Debug`.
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

/// Names the setting, and never its value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SnmpSettingError(&'static str);

/// How a vendor spells the community that stands for a context, given the plain community and the context.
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

    /// Each protocol comes with its password.
    pub fn v3(
        port: u16,
        user: &str,
        auth: (AuthProtocol, &str),
        privacy: (PrivProtocol, &str),
    ) -> Result<Self, SnmpSettingError> {
        if !(1..=32).contains(&user.len()) {
            return Err(SnmpSettingError("--snmp-user must have 1 to 32 bytes"));
        }
        // DES is safe only with a count of restarts, and monapp keeps no state.
        if matches!(privacy.0, PrivProtocol::Des | PrivProtocol::Des3) {
            return Err(SnmpSettingError(
                "--snmp-privacy-protocol must be a kind of AES",
            ));
        }
        // A key costs a megabyte of hashing, so it is made once, and not for each context.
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
            (Credentials::Community(community), Some((context, spell))) => {
                Auth::v2c(spell(community, context))
            }
            (Credentials::User(user), None) => user.clone().into(),
            (Credentials::User(user), Some((context, _))) => {
                user.clone().context_name(context.to_owned()).into()
            }
        }
    }
}
