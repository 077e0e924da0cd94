//! What the audit holds a run against.

/// What a load was meant to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Expected {
    /// The requests that should have been in flight at once.
    pub concurrency: Option<u64>,
    /// Whether prompts may share prefixes, so that cached tokens are no surprise.
    pub shared_prefixes: bool,
    /// Whether the server was told to generate every token that was asked for.
    pub ignore_eos: bool,
    /// Whether the point stands for its lengths, as one of random prompts or of a trace of lengths does.
    pub stated_lengths: bool,
    /// Whether all requests are about as long, and so should take about as long.
    pub alike: bool,
    /// Whether requests come at one rate throughout, which the server should keep up with.
    pub has_one_rate: bool,
}
