//! Tests of signoff.
