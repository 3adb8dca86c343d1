//! From a method's name and JSON to its typed call, and back.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::protocol::methods::{self, with_methods};
use crate::protocol::{Fault, decode_params};
use crate::service::{Handled, Handler, ServiceConnection};
use crate::{Error, ErrorKind};

/// A request that has its place in the order, and gives its result as JSON.
pub type Started = BoxFuture<'static, Result<Handled<String>, Fault>>;

pub fn dispatch(
    connection: &ServiceConnection,
    name: &str,
    params: Value,
) -> Result<Started, Fault> {
    macro_rules! start_by_name {
        ($($name:literal $method:ident $($column:ident)*;)*) => {
            match name {
                $($name => start::<methods::$method>(connection, params),)*
                _ => Err(unknown_method().into()),
            }
        };
    }
    with_methods!(start_by_name)
}

fn start<M: Handler>(connection: &ServiceConnection, params: Value) -> Result<Started, Fault> {
    let (profile, params) = decode_params(params, |name| connection.service().check_profile(name))?;
    let answer = connection.call::<M>(profile, params);
    let encoded = answer.map(|answer| {
        let Handled { result, feed_change } = answer?;
        let result = serde_json::to_string(&result).map_err(|_| Fault::unencodable())?;
        Ok(Handled { result, feed_change })
    });
    Ok(encoded.boxed())
}

fn unknown_method() -> Error {
    let known: Vec<&str> = methods::ALL.iter().map(|(name, _)| *name).collect();
    Error::new(ErrorKind::UnknownMethod, "there is no such method")
        .with_hint(format!("use one of: {}", known.join(", ")))
}
