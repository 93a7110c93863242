//! The figures of docs/performance.md: `cargo bench -- NAME`, or all of them without a name.

mod accuracy;
mod api_server;
mod bare;
mod calls;
mod churn;
mod cost;
mod disturbance;
mod gauge;
mod observers;
mod peers;
mod pods;
mod scale;
mod soak;
#[path = "../../tests/support/mod.rs"]
mod support;
mod vendor;

use std::env;
use std::process::ExitCode;

use gauge::Targets;

type Benchmark = fn(&mut Targets);

/// Each with whether it counts on the running kernel, which takes root.
const BENCHMARKS: [(&str, Benchmark, bool); 11] = [
    ("cost", cost::run, true),
    ("scale", scale::run, false),
    ("vendor", vendor::run, false),
    ("calls", calls::run, true),
    ("disturbance", disturbance::run, true),
    ("accuracy", accuracy::simulated, false),
    ("periodic", accuracy::on_the_running_kernel, true),
    ("pods", pods::run, true),
    ("observers", observers::run, false),
    ("churn", churn::run, true),
    ("soak", soak::run, true),
];

fn main() -> ExitCode {
    if scale::serve_as_child() {
        return ExitCode::SUCCESS;
    }
    let known = BENCHMARKS.map(|(name, ..)| name);
    let names: Vec<String> = env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("there is no benchmark `{name}`; there are {}", known.join(", "));
        return ExitCode::from(2);
    }
    let chosen =
        BENCHMARKS.iter().filter(|(name, ..)| names.is_empty() || names.iter().any(|n| n == name));
    if let Some((name, ..)) = chosen.clone().find(|(.., counts)| *counts) {
        if !rustix::process::geteuid().is_root() {
            eprintln!("the benchmark `{name}` needs root");
            return ExitCode::FAILURE;
        }
        peers::mount_tracefs();
    }
    let mut targets = Targets::default();
    for (name, run, _) in chosen {
        println!("\n== {name}\n");
        run(&mut targets);
    }
    ExitCode::from(u8::from(targets.any_missed()))
}
