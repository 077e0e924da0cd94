//! InferenceX's `exp-name`.

use infersweep_config_model::{SpecDecoding, Worker};

use crate::job::{Job, Workload};

pub(crate) fn of(job: &Job) -> String {
    let model = &job.labels.model_prefix;
    if let Workload::Fixed(lengths) = &job.workload {
        return format!("{model}_{lengths}");
    }
    let concurrencies: Vec<_> = job.concurrencies.iter().map(u32::to_string).collect();
    let conc = concurrencies.join("x");
    let backend = job.workload.kv_offload();
    let offload = backend.map(|backend| format!("_kvdram-{}", backend.name));
    if let Some((prefill, decode)) = job.topology.pair() {
        let (prefill, decode) = (workers(prefill), workers(&decode));
        let offload = offload.unwrap_or_default();
        return format!("{model}_p{prefill}_d{decode}_conc{conc}{offload}");
    }
    let offload = offload.as_deref().unwrap_or("_kvnone");
    let name = format!("{model}_tp{}_conc{conc}{offload}", job.topology.lead().tp);
    match job.spec_decoding {
        SpecDecoding::None => name,
        method => format!("{name}_spec-{method}"),
    }
}

fn workers(worker: &Worker) -> String {
    let mut tag = format!("{}x{}", worker.count, worker.tp);
    if worker.ep != 1 {
        tag += &format!("ep{}", worker.ep);
    }
    if worker.dp_attn {
        tag += "dpa";
    }
    if let Some(size @ 2..) = worker.dwdp {
        tag += &format!("dwdp{size}");
    }
    tag
}
