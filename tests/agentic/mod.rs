//! Tests of agentic.
