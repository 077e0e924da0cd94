//! Expands InferenceX master configs into jobs: filters, eval selection and fingerprints.
