//! Chat templates, by the crate `minijinja`.
