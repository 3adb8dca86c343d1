//! How a gateway is set up.

#[cfg(feature = "axum-0-8")]
use std::sync::Arc;
use std::sync::OnceLock;

use camino::Utf8PathBuf;
use tokio::sync::watch;

#[cfg(feature = "axum-0-8")]
use super::access::Access;
use super::handle::Gateway;
#[cfg(feature = "jwt")]
use super::peers::{Assertions, Forwarder};
#[cfg(feature = "jwt")]
use crate::service::JwtSecret;
#[cfg(feature = "axum-0-8")]
use crate::service::{Authenticator, Authorizer, Shares};
use crate::service::{DefaultModel, Defaults, Host, Policy, Service};

/// The choices for a [`Gateway`]. The profiles that it serves are its host's.
#[must_use]
pub struct GatewayBuilder {
    host: Host,
    defaults: Defaults,
    policy: Policy,
    #[cfg(feature = "axum-0-8")]
    access: Access,
    #[cfg(feature = "jwt")]
    jwt_secret: Option<JwtSecret>,
    #[cfg(feature = "jwt")]
    address: Option<String>,
}

impl Gateway {
    /// Begins a gateway to `host`.
    pub fn builder(host: Host) -> GatewayBuilder {
        GatewayBuilder {
            host,
            defaults: Defaults::default(),
            policy: Policy::default(),
            #[cfg(feature = "axum-0-8")]
            access: Access::default(),
            #[cfg(feature = "jwt")]
            jwt_secret: None,
            #[cfg(feature = "jwt")]
            address: None,
        }
    }
}

impl GatewayBuilder {
    /// The folder of new sessions that name none, and the base of a relative one.
    /// The default is the current folder.
    pub fn cwd(mut self, cwd: impl Into<Utf8PathBuf>) -> Self {
        self.defaults.cwd = Some(cwd.into());
        self
    }

    /// The model of new sessions that name none, under the host's first profile.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.default_model(None).name = OnceLock::from(model.into());
        self
    }

    /// For a provider with no default model: a new session that would have none gets the only one
    /// that the provider lists, or is refused.
    pub fn require_model(mut self) -> Self {
        self.default_model(None).is_required = true;
        self
    }

    pub(crate) fn default_model(&mut self, profile: Option<&str>) -> &mut DefaultModel {
        let profile = profile.or(self.host.profiles().default.name()).map(str::to_owned);
        self.defaults.models.entry(profile).or_default()
    }

    /// Takes the scope `shell` from everybody, the admin included.
    pub fn no_shell(mut self) -> Self {
        self.policy.has_no_shell = true;
        self
    }

    #[cfg(feature = "cli")]
    pub(crate) fn limits(mut self, limits: crate::service::Limits) -> Self {
        self.policy.limits = limits;
        self
    }

    /// Makes the gateway. This does no I/O.
    pub fn build(self) -> Gateway {
        #[cfg(feature = "jwt")]
        let Self { host, defaults, policy, access, .. } = self.with_keys();
        #[cfg(all(feature = "axum-0-8", not(feature = "jwt")))]
        let access = self.access;
        #[cfg(not(feature = "jwt"))]
        let Self { host, defaults, policy, .. } = self;
        Gateway {
            service: Service::new(host, defaults, policy),
            #[cfg(feature = "axum-0-8")]
            access: Arc::new(access),
            is_closing: watch::Sender::new(false),
        }
    }
}

#[cfg(feature = "axum-0-8")]
impl GatewayBuilder {
    /// The admin token, which has every right. Without one, only users are let in.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.access.token = token.into();
        self
    }

    /// Lets in web pages from an origin such as `https://app.example`. By default none is let in.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.access.origins.push(origin.into());
        self
    }

    /// Lets in the users that `authenticator` knows, and no longer those with a JWT.
    pub fn authenticator(mut self, authenticator: impl Authenticator + 'static) -> Self {
        self.policy.authenticator = Some(Arc::new(authenticator));
        self
    }

    /// Asks `authorizer` what users may do. By default their scopes say.
    pub fn authorizer(mut self, authorizer: impl Authorizer + 'static) -> Self {
        self.policy.authorizer = Some(Arc::new(authorizer));
        self
    }

    /// What each user can have at once.
    pub fn shares(mut self, shares: Shares) -> Self {
        self.policy.shares = shares;
        self
    }
}

#[cfg(feature = "jwt")]
impl GatewayBuilder {
    /// Lets in users whose tokens are signed with `secret`. It is ignored if it is the admin token.
    pub fn jwt_secret(self, secret: JwtSecret) -> Self {
        Self { jwt_secret: Some(secret), ..self }
    }

    /// Serves the sessions that other gateways of the store hold, and lets them reach this one's.
    ///
    /// `address` is the `ws://` URL of this gateway, exactly as its store advertises it. All the
    /// gateways need the same admin token, and the same secret for users' tokens if they have one.
    pub fn advertise(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    fn with_keys(mut self) -> Self {
        // A user could otherwise guess at the admin token offline, with their own token in hand.
        if self.jwt_secret.take_if(|it| it.bytes() == self.access.token.as_bytes()).is_some() {
            tracing::error!("the secret for users' tokens is the admin token, so it is not used");
        }
        if let Some(address) = self.address.take() {
            let assertions =
                Arc::new(Assertions::new(address, &self.access.token, self.jwt_secret.as_ref()));
            self.access.assertions = Some(Arc::clone(&assertions));
            self.policy.peers = Some(Arc::new(Forwarder(assertions)));
        }
        if let Some(secret) = self.jwt_secret.take() {
            self.policy.authenticator.get_or_insert(Arc::new(secret));
        }
        self
    }
}
