//! Every limit, just under it and far over it.
