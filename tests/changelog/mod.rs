//! Tests of changelog.
