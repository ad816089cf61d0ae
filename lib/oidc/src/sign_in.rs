//! The authorization code flow, with PKCE.

use openidconnect::{
    AuthorizationCode, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError,
    Scope, TokenResponse, UserInfoClaims,
    core::{CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata},
};
use serde::{Deserialize, Serialize};

use crate::{Error, Identity, Provider, claims::OtherClaims, discovery::unavailable};

/// What a browser must bring back from the provider. Nobody else may read or change it.
#[derive(Serialize, Deserialize)]
pub struct PendingSignIn {
    state: String,
    nonce: String,
    verifier: String,
    callback: String,
}

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

impl Provider {
    /// Returns the address to send the browser to. The provider sends it back to `callback`.
    pub async fn begin_sign_in(&self, callback: &str) -> Result<(String, PendingSignIn), Error> {
        let metadata = self.discovery.get().await?;
        let client = self.client(&metadata, callback)?;
        // Some providers refuse a scope that they do not know.
        let supported = metadata.scopes_supported().into_iter().flatten();
        let scopes =
            supported.filter(|scope| ["profile", "email", "groups"].contains(&scope.as_str()));
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (address, state, nonce) = client
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(scopes.cloned().collect::<Vec<Scope>>())
            .set_pkce_challenge(challenge)
            .url();
        let pending = PendingSignIn {
            state: state.into_secret(),
            nonce: nonce.secret().clone(),
            verifier: verifier.into_secret(),
            callback: callback.to_owned(),
        };
        Ok((address.into(), pending))
    }

    /// Exchanges the code that the browser has brought back.
    pub async fn finish_sign_in(
        &self,
        pending: PendingSignIn,
        state: &str,
        code: &str,
    ) -> Result<Identity, Error> {
        if state != pending.state {
            return Err(Error::Refused(
                "it was begun in another browser or tab".to_owned(),
            ));
        }
        let metadata = self.discovery.get().await?;
        let client = self.client(&metadata, &pending.callback)?;
        let exchange = client.exchange_code(AuthorizationCode::new(code.to_owned()));
        let exchange = exchange
            .map_err(unavailable)?
            .set_pkce_verifier(PkceCodeVerifier::new(pending.verifier));
        let tokens =
            exchange
                .request_async(&*self.discovery)
                .await
                .map_err(|error| match error {
                    RequestTokenError::ServerResponse(reply) => {
                        Error::Refused(format!("the provider answered {reply}"))
                    }
                    error => unavailable(error),
                })?;
        let id_token = tokens
            .id_token()
            .map(ToString::to_string)
            .unwrap_or_default();
        let nonce = Nonce::new(pending.nonce);
        let claims = self.verify(&id_token, client.client_id(), &nonce).await?;
        let mut identity = Identity::of(&claims, &self.groups_claim);

        // A provider may keep the profile out of the ID token, and give it only at this endpoint.
        let request = client.user_info(
            tokens.access_token().clone(),
            Some(claims.subject().clone()),
        );
        if let Some(request) = request.ok().filter(|_| identity.groups.is_empty()) {
            let profile: UserInfoClaims<OtherClaims, CoreGenderClaim> = request
                .request_async(&*self.discovery)
                .await
                .map_err(unavailable)?;
            identity.groups = profile.additional_claims().groups(&self.groups_claim);
            let username = profile.preferred_username().map(|name| name.to_string());
            let email = profile.email().map(|address| address.to_string());
            identity.name = username.or(email).unwrap_or(identity.name);
        }
        Ok(identity)
    }

    fn client(&self, metadata: &CoreProviderMetadata, callback: &str) -> Result<Client, Error> {
        let id = self.client_id.clone();
        let id =
            id.ok_or_else(|| Error::Refused("this server has no --oidc-client-id".to_owned()))?;
        let callback = RedirectUrl::new(callback.to_owned());
        let callback =
            callback.map_err(|_| Error::Refused("the request names no valid host".to_owned()))?;
        let client =
            CoreClient::from_provider_metadata(metadata.clone(), id, self.client_secret.clone());
        Ok(client.set_redirect_uri(callback))
    }
}
