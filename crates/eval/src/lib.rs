//! GSM8K, GPQA and other generate-and-extract evals, scored as lm-eval scores them.
