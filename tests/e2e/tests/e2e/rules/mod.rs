//! Promises that cross several parts of the product.

mod environment;
mod names;
mod what_is_kept;
