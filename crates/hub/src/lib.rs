//! Cached downloads of tokenizers and data sets from the Hugging Face hub.
