//! An offline model that needs no account.
