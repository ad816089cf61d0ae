//! Verifies a signed token, and reads who it stands for.

use std::time::{SystemTime, UNIX_EPOCH};

use openidconnect::{
    AdditionalClaims, ClaimsVerificationError, ClientId, IdToken, IdTokenClaims, NonceVerifier,
    core::{
        CoreGenderClaim, CoreIdTokenVerifier, CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm, CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Provider};

/// Someone whom the provider vouches for. Only `issuer` and `sub` together identify them.
pub struct Identity {
    pub issuer: String,
    pub sub: String,
    /// A name for people to read, which may change and may be reused.
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherClaims {
    #[serde(flatten)]
    by_name: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

pub type Claims = IdTokenClaims<OtherClaims, CoreGenderClaim>;
type Token = IdToken<
    OtherClaims,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJwsSigningAlgorithm,
>;

/// A token's `nbf` may lie this far ahead, because clocks differ.
const LEEWAY_SECONDS: u64 = 60;

impl Provider {
    pub(crate) async fn verify(
        &self,
        token: &str,
        audience: &ClientId,
        nonce: impl NonceVerifier + Copy,
    ) -> Result<Claims, Error> {
        let token: Token = token.parse().map_err(|_| {
            Error::Refused("it is not a JWT with iss, sub, aud, iat and exp".to_owned())
        })?;
        let verify = |metadata: &CoreProviderMetadata| {
            token.claims(&verifier(metadata, audience), nonce).cloned()
        };
        let mut verified = verify(&*self.discovery.get().await?);
        // The provider may have a new key.
        if let Err(ClaimsVerificationError::SignatureVerification(_)) = verified {
            verified = verify(&*self.discovery.refresh().await?);
        }
        let claims = verified.map_err(|error| Error::Refused(describe(&error, audience)))?;
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        let not_before = claims
            .additional_claims()
            .by_name
            .get("nbf")
            .and_then(Value::as_u64);
        if not_before > Some(now.as_secs() + LEEWAY_SECONDS) {
            return Err(Error::Refused("it is not valid yet".to_owned()));
        }
        Ok(claims)
    }
}

impl Identity {
    pub(crate) fn of(claims: &Claims, groups_claim: &str) -> Self {
        let username = claims.preferred_username().map(|name| name.as_str());
        let name = username.or(claims.email().map(|address| address.as_str()));
        Self {
            issuer: claims.issuer().to_string(),
            sub: claims.subject().to_string(),
            name: name.unwrap_or(claims.subject()).to_owned(),
            groups: claims.additional_claims().groups(groups_claim),
        }
    }
}

impl OtherClaims {
    /// Some providers send a lone group as a text, and not as a list.
    pub fn groups(&self, claim: &str) -> Vec<String> {
        let value = self.by_name.get(claim).unwrap_or(&Value::Null);
        let items = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        items
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    }
}

/// A public client's verifier takes only signatures by the provider's published keys. The token's
/// type is not checked, because access tokens have their own.
fn verifier(metadata: &CoreProviderMetadata, audience: &ClientId) -> CoreIdTokenVerifier<'static> {
    CoreIdTokenVerifier::new_public_client(
        audience.clone(),
        metadata.issuer().clone(),
        metadata.jwks().clone(),
    )
    .allow_any_alg()
    .allow_all_jose_types()
    .set_other_audience_verifier_fn(|_| true)
}

fn describe(error: &ClaimsVerificationError, audience: &ClientId) -> String {
    match error {
        ClaimsVerificationError::Expired(_) => "it has expired".to_owned(),
        ClaimsVerificationError::InvalidAudience(_) => {
            format!("its audience is not {}", audience.as_str())
        }
        ClaimsVerificationError::InvalidIssuer(_) => "it is from another issuer".to_owned(),
        ClaimsVerificationError::InvalidNonce(_) => "it belongs to another sign-in".to_owned(),
        _ => "none of the provider's keys has signed it".to_owned(),
    }
}
