pub use super::ownership::*;
pub use super::records::*;
