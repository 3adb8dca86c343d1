pub use super::optional::*;
pub use super::turns::*;
