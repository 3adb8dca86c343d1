//! Typed calls to a service, in this process or through a gateway. It prints nothing.
//!
//! [`Client::call`] takes any row of the table of methods, so a new method needs no code here.

mod discovery;
mod error;
mod feed;
mod operations;
mod remote;
mod transport;

pub use discovery::Announcement;
pub use error::ClientError;
pub use feed::Feed;
pub use operations::{LARGEST_PAGE, fresh_input_id};
pub use transport::Client;
