//! InferenceX's append-only performance changelog: checking, planning, adding and merging entries.
