//! Who is let in, by any route.

use std::sync::Arc;

use axum::http::header::{
    AUTHORIZATION, CONNECTION, HOST, ORIGIN, RETRY_AFTER, SEC_WEBSOCKET_PROTOCOL, WWW_AUTHENTICATE,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::service::{AuthError, Caller, Credentials, Service, ServiceConnection};
use crate::{Error, ErrorKind};

const TOKEN_PROTOCOL: &str = "turnkeep.token.";

#[derive(Clone, Default)]
pub(super) struct Access {
    pub token: String,
    pub origins: Vec<String>,
    /// On the page's own routes. Only a token lets that in, so a rebound name gains nothing.
    pub allows_own_origin: bool,
    #[cfg(feature = "jwt")]
    pub assertions: Option<Arc<super::peers::Assertions>>,
}

/// Why a request gets no further.
pub(super) enum Denial {
    Origin,
    Credentials(AuthError),
    Busy(Error),
}

/// Who is at the other end of a request.
pub(super) struct Visitor {
    pub caller: Caller,
    is_peer: bool,
}

impl Access {
    pub async fn identify(
        &self,
        service: &Service,
        headers: &HeaderMap,
    ) -> Result<Visitor, Denial> {
        #[cfg(feature = "jwt")]
        if let Some(assertion) = headers.get(super::peers::ASSERTION_HEADER) {
            let caller = self.assertions.as_ref().and_then(|it| it.open(assertion.to_str().ok()?));
            let refused =
                || Denial::Credentials(AuthError::Refused("the assertion is wrong".into()));
            return caller.map(|caller| Visitor { caller, is_peer: true }).ok_or_else(refused);
        }
        if !self.allows_origin(headers) {
            return Err(Denial::Origin);
        }
        let caller = match self.is_admin(headers) {
            true => Caller::Admin,
            false => {
                let user = service.authenticate(&credentials(headers)).await;
                Caller::User(Arc::new(user.map_err(Denial::Credentials)?))
            }
        };
        Ok(Visitor { caller, is_peer: false })
    }

    /// A page can neither forge nor omit its origin. Nor can it send a bearer token, so a client
    /// that does is a program, and some of those send an origin unasked.
    fn allows_origin(&self, headers: &HeaderMap) -> bool {
        let is_own = |origin: &HeaderValue| {
            let host = origin.to_str().ok().and_then(|origin| Some(origin.split_once("://")?.1));
            self.allows_own_origin && host.is_some_and(|host| texts(headers, HOST).eq([host]))
        };
        bearer(headers).is_some()
            || headers.get_all(ORIGIN).iter().all(|it| self.lists(it) || is_own(it))
    }

    pub fn lists(&self, origin: &HeaderValue) -> bool {
        let mut allowed = self.origins.iter().map(|allowed| allowed.trim_end_matches('/'));
        allowed.any(|allowed| allowed.as_bytes().eq_ignore_ascii_case(origin.as_bytes()))
    }

    fn is_admin(&self, headers: &HeaderMap) -> bool {
        let is_ours = |offered: &str| bool::from(offered.as_bytes().ct_eq(self.token.as_bytes()));
        !self.token.is_empty() && tokens(headers).any(is_ours)
    }
}

impl Visitor {
    pub fn connect(self, service: Service) -> Result<ServiceConnection, Denial> {
        let connect =
            if self.is_peer { ServiceConnection::peer } else { ServiceConnection::client };
        connect(service, self.caller).map_err(Denial::Busy)
    }
}

impl IntoResponse for Denial {
    fn into_response(self) -> Response {
        let (status, why, wait) = match self {
            Self::Origin => {
                return (StatusCode::FORBIDDEN, "this origin is not allowed\n").into_response();
            }
            Self::Credentials(AuthError::Refused(why)) => {
                let challenge = [(WWW_AUTHENTICATE, "Bearer")];
                return (StatusCode::UNAUTHORIZED, challenge, why + "\n").into_response();
            }
            Self::Credentials(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string(), None),
            Self::Busy(error) if error.kind == ErrorKind::RateLimited => {
                (StatusCode::TOO_MANY_REQUESTS, error.to_string(), error.retry_after)
            }
            Self::Busy(error) => (StatusCode::SERVICE_UNAVAILABLE, error.to_string(), None),
        };
        let seconds = wait.map_or(1, |wait| wait.as_millis().div_ceil(1000)).to_string();
        (status, [(RETRY_AFTER, &*seconds), (CONNECTION, "close")], why + "\n").into_response()
    }
}

fn credentials(headers: &HeaderMap) -> Credentials {
    let texts = headers.iter().filter_map(|(name, value)| {
        Some((name.to_string(), str::from_utf8(value.as_bytes()).ok()?.to_owned()))
    });
    Credentials { token: tokens(headers).next().map(str::to_owned), headers: texts.collect() }
}

fn tokens(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let protocol = texts(headers, SEC_WEBSOCKET_PROTOCOL)
        .flat_map(|list| list.split(','))
        .find_map(|name| name.trim().strip_prefix(TOKEN_PROTOCOL));
    bearer(headers).into_iter().chain(protocol)
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    texts(headers, AUTHORIZATION).find_map(|text| {
        let (scheme, token) = text.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
    })
}

fn texts(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().filter_map(|text| text.to_str().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateway_without_a_token_has_no_admin() {
        let headers = HeaderMap::from_iter([
            (AUTHORIZATION, HeaderValue::from_static("Bearer ")),
            (SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(TOKEN_PROTOCOL)),
        ]);
        assert!(!Access::default().is_admin(&headers));
    }
}
