//! Journal and history stores in PostgreSQL.
