//! What the exporter costs beside node_exporter's perf collector and `perf stat`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use hwperf_exporter::testing::tree::Tree;
use perf_event::Builder;
use perf_event::events::Tracepoint;
use rustix::fs::{Advice, fadvise};
use rustix::process::Pid;

use crate::gauge::{Targets, cpu_microseconds, resident_megabytes};
use crate::peers::{TRACEFS, TRACEPOINTS};
use crate::support::binary::{BINARY, Server, exporter};
use crate::support::{needs, workload};
use crate::{gauge, peers};

/// It can name the program that `packaging/release` builds.
const STATIC: &str = "HWPERF_BENCH_STATIC";
const SCRAPES: u32 = 1000;
const ROUNDS: u32 = 100;
const PACE: Duration = Duration::from_millis(100);
/// With so long an interval, no round falls among the scrapes.
const NEVER: Duration = Duration::from_secs(3600);

pub fn run(targets: &mut Targets) {
    let folder = Tree::empty();
    let programs = [peers::NODE_EXPORTER.into(), BINARY.into()];
    programs.into_iter().chain(env::var_os(STATIC)).for_each(drop_from_page_cache);
    let theirs = peers::node_exporter();
    let series = count_series(&theirs, "node_perf_syscalls_");
    let (their_scrape, their_memory) = (cpu_per_scrape(&theirs), memory(&theirs));
    let sampling = peers::ours(&folder, PACE);
    let [their_paced, our_paced] = cpu_per_paced_scrape(&theirs, &sampling);
    drop(theirs);
    let our_round = gauge::cpu_per_round(&sampling, PACE, ROUNDS, || ());
    drop(sampling);

    let cached = peers::ours(&folder, NEVER);
    assert_eq!(count_series(&cached, "hwperf_hwthread_"), series, "both must publish the same");
    let (our_scrape, our_memory) = (cpu_per_scrape(&cached), memory(&cached));
    drop(cached);
    let default_memory = memory_by_default(&mut exporter([""; 0]));
    let static_memory = env::var_os(STATIC).map(|path| memory_by_default(&mut Command::new(path)));
    let their_interval = cpu_per_perf_interval(series);

    println!(
        "{TRACEPOINTS} tracepoints, {series} series\n\n{:48}{:>10}{:>10}",
        "", "theirs", "ours"
    );
    let mut rows = vec![
        ("CPU per gzip scrape (ours: of the cache), µs", their_scrape, our_scrape, 80.0),
        ("CPU per paced gzip scrape (ours: and round), µs", their_paced, our_paced, 7.0),
        ("CPU per round (theirs: perf stat), µs", their_interval, our_round, 10.0),
        ("Resident memory, MB", their_memory, our_memory, 2.0),
        ("Resident memory (ours: default config), MB", their_memory, default_memory, 3.0),
    ];
    let of_static = "Resident memory (ours: the static binary), MB";
    rows.extend(static_memory.map(|ours| (of_static, their_memory, ours, 4.0)));
    rows.iter().for_each(|(what, theirs, ours, _)| println!("{what:48}{theirs:>10.1}{ours:>10.1}"));
    println!();
    for (what, theirs, ours, least) in rows {
        targets.at_least(
            &format!("{}, ratio", what.rsplit_once(',').unwrap().0),
            theirs / ours,
            least,
        );
    }
    side_effects_of_scrapes(&folder, targets);
}

/// A file that has just been written is cached in large pieces, each of which counts as resident as
/// soon as a part has run. This has each program read from disk, as after a boot.
fn drop_from_page_cache(program: OsString) {
    let file = File::open(program).unwrap();
    file.sync_all().unwrap();
    fadvise(&file, 0, None, Advice::DontNeed).unwrap();
}

fn memory_by_default(command: &mut Command) -> f64 {
    let server = Server::ready(command);
    cpu_per_scrape(&server);
    memory(&server)
}

/// The median over further scrapes, since node_exporter's rises and falls with its garbage.
fn memory(server: &Server) -> f64 {
    let scrape = peers::scraper(server);
    gauge::median((0..SCRAPES / 2).map(|_| {
        scrape();
        resident_megabytes(server)
    }))
}

fn count_series(server: &Server, prefix: &str) -> usize {
    server.get("/metrics", &[]).text().lines().filter(|line| line.starts_with(prefix)).count()
}

fn cpu_per_scrape(server: &Server) -> f64 {
    let scrape = peers::scraper(server);
    (0..20).for_each(|_| scrape());
    let before = cpu_microseconds(server.pid());
    (0..SCRAPES).for_each(|_| scrape());
    (cpu_microseconds(server.pid()) - before) / f64::from(SCRAPES)
}

/// Theirs and ours, which includes a round. They take turns, so that the machine's drift falls on
/// both alike, and each figure is the median of its turns.
fn cpu_per_paced_scrape(theirs: &Server, ours: &Server) -> [f64; 2] {
    const TURN: u32 = 25;
    let (scrape_theirs, scrape_ours) = (peers::scraper(theirs), peers::scraper(ours));
    let turns = [(); 9].map(|()| {
        let before = cpu_microseconds(theirs.pid());
        gauge::paced(PACE, TURN, &scrape_theirs);
        let their_time = (cpu_microseconds(theirs.pid()) - before) / f64::from(TURN);
        [their_time, gauge::cpu_per_round(ours, PACE, TURN, &scrape_ours)]
    });
    [0, 1].map(|side| gauge::median(turns.map(|turn| turn[side])))
}

/// Its start and its end, which open and close the counters, are left out.
fn cpu_per_perf_interval(series: usize) -> f64 {
    let mut perf = peers::perf_stat(PACE, ROUNDS + 10);
    let pid = Pid::from_child(&perf);
    let mut lines = BufReader::new(perf.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut cpu_after = |intervals: u32| {
        let counts = lines.by_ref().filter(|line| line.contains("syscalls:"));
        assert_eq!(counts.take(series * intervals as usize).count(), series * intervals as usize);
        cpu_microseconds(pid)
    };
    let before = cpu_after(5);
    let used = cpu_after(ROUNDS) - before;
    lines.for_each(drop);
    perf.wait().unwrap();
    used / f64::from(ROUNDS)
}

/// The scraper shares the server's CPU, so that waking it takes no interrupt. node_exporter shows
/// that there is something to see.
fn side_effects_of_scrapes(folder: &Tree, targets: &mut Targets) {
    const CALLS: [&str; 3] = [
        "syscalls/sys_enter_read",
        "syscalls/sys_enter_ioctl",
        "syscalls/sys_enter_perf_event_open",
    ];
    const INTERRUPTS: [&str; 1] = ["csd/csd_queue_cpu"];
    let cpu = workload::usable(&needs::counting().unwrap())[0];
    let per_scrape = |start: &(dyn Fn() -> Server + Sync)| {
        workload::on_cpu(cpu, || {
            let server = start();
            [&CALLS[..], &INTERRUPTS].map(|tracepoints| hits_per_scrape(&server, tracepoints))
        })
    };
    let [their_calls, their_interrupts] = per_scrape(&peers::node_exporter);
    let [calls, interrupts] = per_scrape(&|| peers::ours(folder, NEVER));
    println!(
        "\nnode_exporter, per scrape: {their_calls:.0} such calls, {their_interrupts:.0} interrupts"
    );
    targets.at_most("Calls of read, ioctl and perf_event_open per scrape", calls, 0.0);
    targets.at_most("Interrupts of other CPUs per scrape", interrupts, 0.0);
}

/// How often the server's threads hit these tracepoints. It is the least of five batches, since a
/// timer tick that wakes some other process is put down to the thread that it interrupts.
fn hits_per_scrape(server: &Server, tracepoints: &[&str]) -> f64 {
    const FEW: u32 = 100;
    let scrape = peers::scraper(server);
    scrape();
    let mut counters = Vec::new();
    for name in tracepoints {
        let id =
            fs::read_to_string(format!("{TRACEFS}/events/{name}/id")).expect("Linux 6.5 or later");
        let mut builder = Builder::new(Tracepoint::with_id(id.trim().parse().unwrap()));
        builder.include_kernel();
        counters.extend(
            gauge::threads(server.pid())
                .into_iter()
                .map(|t| builder.observe_pid(t).build().unwrap()),
        );
    }
    counters.iter_mut().for_each(|counter| counter.enable().unwrap());
    let mut total = 0;
    let batches = [(); 5].map(|()| {
        (0..FEW).for_each(|_| scrape());
        let now: u64 = counters.iter_mut().map(|counter| counter.read().unwrap()).sum();
        (now - std::mem::replace(&mut total, now)) as f64 / f64::from(FEW)
    });
    gauge::quantile(&batches, 0.0)
}
