//! Grammars, by the crate `llguidance`.
