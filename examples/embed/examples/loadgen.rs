//! Measures one small point on an OpenAI-compatible server. Usage: loadgen URL MODEL

use std::error::Error;
use std::sync::atomic::AtomicBool;

use infersweep_loadgen::{
    Corpus, Plan, Prompts, Random, Report, ReportOptions, Server, Shard, TokenizerSource, measure,
};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, model] = args.as_slice() else {
        return Err("name a server's URL and its model".into());
    };
    let server = Server::new(url)?;
    let mut plan = Plan::new(model);
    plan.tokenizer = TokenizerSource::Server;
    plan.prompts = Prompts::Random(Random::new(128, 16, 0.8));
    plan.concurrency = Some(4);
    plan.requests = 16;

    let corpus = Corpus::prepare(&plan, &server)?;
    let stop = AtomicBool::new(false);
    let samples = measure(&plan, &corpus, &server, Shard::WHOLE, &stop, &mut |_| {})?;
    let report = Report::new(&plan, &samples, &ReportOptions::default());
    println!("{report}");
    Ok(report.verdict()?)
}
