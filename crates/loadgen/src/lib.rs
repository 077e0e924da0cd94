//! A load generator for OpenAI-compatible servers that audits its own numbers.
