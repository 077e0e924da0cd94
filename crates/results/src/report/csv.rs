//! One line for each point, at full precision.

use super::Report;

const HEADER: &str = "config,model,hardware,framework,precision,spec_decoding,image,workload,isl,osl,\
    topology,gpus,conc,simulated,quick,tput_per_gpu,input_tput_per_gpu,output_tput_per_gpu,\
    median_intvty,median_e2e_norm_intvty,median_ttft,median_e2el,cache_hit_rate,\
    theoretical_cache_hit_rate,usd_per_million_tokens,tput_per_megawatt,joules_per_total_token,\
    on_frontier,doubts,client\n";

impl Report {
    /// The points as CSV. A figure that a point lacks is an empty cell.
    pub fn csv(&self) -> String {
        let mut out = HEADER.to_owned();
        for series in self.sections().iter().flat_map(|section| &section.series) {
            let frontier = series.main_frontier();
            for (index, point) in &series.points {
                let setup = &point.setup;
                let labels = [
                    &series.name,
                    &setup.model,
                    &setup.hardware,
                    &setup.framework,
                    &setup.precision,
                    &setup.spec_decoding,
                    &setup.image,
                    &setup.workload.to_string(),
                ];
                let mut cells = labels.map(|label| text(label)).to_vec();
                let (isl, osl) = setup.workload.lengths().unzip();
                cells.extend([number(isl), number(osl), text(&setup.topology())]);
                cells.extend([setup.layout.gpus(), point.conc].map(|count| count.to_string()));
                cells.extend(
                    [setup.marks.simulated, setup.marks.quick].map(|mark| mark.to_string()),
                );
                let figures = [
                    point.throughput,
                    point.input_throughput,
                    point.output_throughput,
                    point.interactivity,
                    point.e2e_interactivity,
                    point.ttft,
                    point.latency,
                    point.cache_hit_rate,
                    point.theoretical_cache_hit_rate,
                    self.prices.cost(point),
                    self.prices.tokens_per_megawatt(point),
                    point.joules_per_token,
                ];
                cells.extend(figures.map(number));
                let doubts: Vec<_> = point.doubts.iter().map(|doubt| doubt.label()).collect();
                cells.extend([frontier.contains(index).to_string(), doubts.join(" ")]);
                cells.push(text(point.client.as_deref().unwrap_or_default()));
                out += &(cells.join(",") + "\n");
            }
        }
        out
    }
}

fn number(number: Option<impl ToString>) -> String {
    number.map(|number| number.to_string()).unwrap_or_default()
}

/// A spreadsheet would run text that starts like a formula, quoted or not.
fn text(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        "'"
    } else {
        ""
    };
    if text.contains([',', ';', '"', '\n', '\r']) {
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    } else {
        format!("{guard}{text}")
    }
}
