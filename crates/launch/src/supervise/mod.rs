//! Supervising a deployment.
