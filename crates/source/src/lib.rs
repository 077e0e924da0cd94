//! Input files for infersweep: folders and git revisions, YAML, limits, findings and their places.
