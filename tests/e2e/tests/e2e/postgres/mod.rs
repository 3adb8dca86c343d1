//! The PostgreSQL stores.
