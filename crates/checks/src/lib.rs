//! Validators for LLM serving configs and recipes, and the trait for writing more.
