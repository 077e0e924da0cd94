//! Grades a reply as GSM8K does. Usage: eval ANSWER REPLY

use std::error::Error;

use infersweep_eval::Task;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [answer, reply] = args.as_slice() else {
        return Err("give the right answer and a model's reply".into());
    };
    let grades = Task::gsm8k().scorer()?.grade(answer, reply)?;
    for filter in ["strict-match", "flexible-extract"] {
        println!("{filter}: {}", grades[filter].right);
    }
    Ok(())
}
