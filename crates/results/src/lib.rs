//! LLM benchmark result records, power, Pareto frontiers, comparison and the HTML report.
