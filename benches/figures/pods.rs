//! 250 pods on the running kernel: what a round, a context switch and the kernel's memory cost by
//! each method, beside `perf stat`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use hwperf_exporter::testing::internals::config::Search;
use hwperf_exporter::testing::internals::host::Roots;
use hwperf_exporter::testing::internals::model::Cpu;
use hwperf_exporter::testing::internals::workload::Scanner;
use hwperf_exporter::testing::tree::Tree;
use rustix::process::Pid;

use crate::gauge::{self, Targets, timed};
use crate::support::binary::{Server, exporter};
use crate::support::cgroups::RealCgroups;
use crate::support::needs;
use crate::support::workload::{on_cpu, usable};

const PODS: usize = 250;
const AWAKE: usize = 25;
const PACE: Duration = Duration::from_millis(200);
const ROUNDS: u32 = 40;
const LAPS: u32 = 200;
const TRIALS: usize = 9;
/// Those of the preset `software`.
const EVENTS: &str = "context-switches,page-faults,cpu-migrations";
/// The default presets have about as many on a server.
const MANY_EVENTS: usize = 16;

struct Pods {
    cgroups: RealCgroups,
    folder: Tree,
    /// Where the exporter and `perf` run, and where the pods do.
    aside: Cpu,
    busy: Cpu,
}

pub fn run(targets: &mut Targets) {
    let pods = Pods::new();
    rounds(&pods, targets);
    for events in [3, MANY_EVENTS] {
        switches(&pods, events, targets);
    }
}

fn pod(index: usize) -> String {
    format!("kubepods/pod{index:03}")
}

fn container(index: usize, which: u8) -> String {
    format!("{}/{:062x}{which:02x}", pod(index), index)
}

/// The CPU time of a scan for which every pod has run, which is the dearest case.
pub fn scan_of_awake_pods(search: &Search) -> Duration {
    let pods = Pods::new();
    let _processes = pods.start(PODS, PACE / 2);
    let (sysfs, procfs, cgroupfs) = ("/sys".into(), "/proc".into(), pods.cgroups.folder(""));
    let roots = Roots { sysfs, procfs, cgroupfs, ..pods.folder.roots() };
    let mut scanner = Scanner::new(&roots).watching();
    let mut seconds = Vec::new();
    on_cpu(pods.aside, || {
        gauge::paced(PACE, ROUNDS, || {
            let (scan, time) = gauge::cpu_timed(|| scanner.scan(search).unwrap());
            assert_eq!(scan.found.len(), PODS);
            seconds.push(time.as_secs_f64());
        });
    });
    Duration::from_secs_f64(gauge::median(seconds))
}

fn rounds(pods: &Pods, targets: &mut Targets) {
    let _processes = pods.start(AWAKE, Duration::from_millis(20));
    println!(
        "{PODS} pods of two containers, {AWAKE} of them awake. The preset `software` is counted.\n"
    );
    println!("{:32}{:>14}{:>22}", "", "ms per round", "kB of kernel memory");
    // They take turns, so that the machine's drift falls on both alike.
    let turns = [(); 5].map(|()| {
        [perf_stat(pods), gauge::cpu_per_round(&pods.serve("bpf", 3), PACE, ROUNDS, || ())]
    });
    let [theirs, by_bpf] = [0, 1].map(|side| gauge::median(turns.map(|turn| turn[side])));
    println!("{:32}{:14.2}", "perf stat --for-each-cgroup", theirs / 1e3);
    for method in ["bpf", "cgroup"] {
        let before = kernel_kilobytes();
        let server = pods.serve(method, 3);
        let round = gauge::cpu_per_round(&server, PACE, ROUNDS, || ());
        let (round, memory) =
            (if method == "bpf" { by_bpf } else { round }, kernel_kilobytes() - before);
        println!("{method:32}{:14.2}{memory:22.0}", round / 1e3);
        println!("{:4}of that, maps and programs: {:.0} kB", "", bpf_kilobytes(&server));
        println!("{:4}resident: {:.1} MB", "", gauge::resident_megabytes(&server));
    }
    targets.at_most("A round and its scan by BPF, over perf stat", by_bpf / theirs, 0.5);
}

/// In microseconds of CPU for each interval, without its start.
fn perf_stat(pods: &Pods) -> f64 {
    let cgroups: Vec<_> =
        (0..PODS).map(|index| pods.cgroups.label(&pod(index))[1..].to_owned()).collect();
    let mut command = Command::new("prlimit");
    command.args(["--nofile=16384", "perf", "stat", "-a", "-x,", "--log-fd", "1", "-e", EVENTS]);
    command.args(["-I", &PACE.as_millis().to_string(), "--for-each-cgroup", &cgroups.join(",")]);
    command.stdout(Stdio::piped());
    let mut perf = Processes(vec![on_cpu(pods.aside, || command.spawn().unwrap())]);
    let pid = Pid::from_child(&perf.0[0]);
    let mut lines = BufReader::new(perf.0[0].stdout.take().unwrap()).lines();
    let mut after_intervals = |intervals: usize| {
        lines.nth(intervals * PODS * EVENTS.split(',').count() - 1).expect("perf goes on").unwrap();
        gauge::cpu_microseconds(pid)
    };
    let before = after_intervals(2);
    (after_intervals(ROUNDS as usize) - before) / f64::from(ROUNDS)
}

/// The cases take turns, so that the machine's drift falls on all alike.
fn switches(pods: &Pods, events: usize, targets: &mut Targets) {
    let methods = [None, Some("bpf"), Some("cgroup")];
    let trials = [(); TRIALS].map(|()| {
        methods.map(|method| {
            let _server = method.map(|method| pods.serve(method, events));
            pods.switch_microseconds()
        })
    });
    // Noise only adds, and a difference of two noisy trials would have the noise of both.
    let [alone, by_bpf, in_cgroup_mode] =
        [0, 1, 2].map(|case| gauge::least(trials.map(|trial| trial[case])));
    let [by_bpf, in_cgroup_mode] = [by_bpf, in_cgroup_mode].map(|time| time - alone);
    println!(
        "\nA ring of {PODS} pods on one CPU, {events} events: {alone:.2} µs a switch, to which BPF adds \
         {by_bpf:.2} and cgroup mode {in_cgroup_mode:.2}"
    );
    targets.at_most("What BPF adds, over what cgroup mode adds", by_bpf / in_cgroup_mode, 0.5);
}

impl Pods {
    fn new() -> Pods {
        let cpus = usable(&needs::counting().unwrap());
        let (cgroups, folder) = (RealCgroups::new("pods").unwrap(), Tree::empty());
        Pods { cgroups, folder, aside: cpus[0], busy: cpus[cpus.len() - 1] }
    }

    /// Each pod has a sandbox and an app. So many of the apps wake up once in a `period`.
    fn start(&self, awake: usize, period: Duration) -> Processes {
        const SLEEP: &str = "exec sleep 1d";
        let wake_up = format!("while :; do read -t {}; done", period.as_secs_f64());
        let mut processes = Processes(Vec::new());
        for index in 0..PODS {
            for (which, script) in [(0, SLEEP), (1, if index < awake { &wake_up } else { SLEEP })] {
                let mut command = Command::new("bash");
                command.args(["-c", script]).stdin(Stdio::piped());
                let child = on_cpu(self.busy, || command.spawn().unwrap());
                let members = self.cgroups.make(&container(index, which)).join("cgroup.procs");
                fs::write(members, child.id().to_string()).unwrap();
                processes.0.push(child);
            }
        }
        processes
    }

    /// Counts the preset `software`, and page faults for the rest of the events.
    fn serve(&self, method: &str, events: usize) -> Server {
        let mut config = format!("interval = '{PACE:?}'\npresets = ['software']\n");
        let mut sets = vec!["software".to_owned()];
        for set in 0..(events - 3).div_ceil(4) {
            config += &format!("[[eventset]]\nname = 's{set}'\n");
            let own = 0..(events - 3 - 4 * set).min(4);
            config.extend(own.clone().map(|event| format!("events.e{event} = 'page-faults'\n")));
            let sum = own.map(|event| format!("e{event}")).collect::<Vec<_>>().join(" + ");
            config +=
                &format!("metric = [{{ name = 's{set}', formula = '{sum}', kind = 'counter' }}]\n");
            sets.push(format!("s{set}"));
        }
        config +=
            &format!("[workloads]\nkubernetes = true\nmethod = '{method}'\neventsets = {sets:?}");
        let mut command = exporter(["--config.file"]);
        command.arg(self.folder.write("config.toml", &config));
        command.arg("--path.cgroupfs").arg(self.cgroups.folder(""));
        let server = on_cpu(self.aside, || Server::ready(&mut command));
        server.scrape_until("the pods' counts", |scrape| {
            scrape.values("hwperf_pod_page_faults_total").len() == PODS
        });
        server
    }

    /// A byte goes from pod to pod. The first lap, in which the processes start, is not timed.
    fn switch_microseconds(&self) -> f64 {
        let pipes: Vec<_> = (0..=PODS).map(|_| Arc::new(io::pipe().unwrap())).collect();
        let lap = || {
            (&pipes[0].1).write_all(&[0]).unwrap();
            (&pipes[PODS].0).read_exact(&mut [0]).unwrap();
        };
        let time = on_cpu(self.busy, || {
            thread::scope(|scope| {
                for index in 0..PODS {
                    let (from, to) = (pipes[index].clone(), pipes[index + 1].clone());
                    let pass_on = move || {
                        for _ in 0..=LAPS + 1 {
                            (&from.0).read_exact(&mut [0]).unwrap();
                            (&to.1).write_all(&[0]).unwrap();
                        }
                    };
                    scope.spawn(move || self.cgroups.run(&container(index, 1), pass_on));
                }
                lap();
                let time = timed(|| (0..LAPS).for_each(|_| lap())).1;
                lap();
                time
            })
        });
        time.as_secs_f64() * 1e6 / (f64::from(LAPS) * (PODS + 1) as f64)
    }
}

/// What the kernel holds in all and cannot give back. It takes a quiet machine.
fn kernel_kilobytes() -> f64 {
    // What the last case held is freed after a grace period.
    thread::sleep(Duration::from_secs(2));
    let info = fs::read_to_string("/proc/meminfo").unwrap();
    ["SUnreclaim:", "VmallocUsed:", "Percpu:"]
        .map(|key| number_after(key, &info).unwrap() * 1.024)
        .iter()
        .sum()
}

fn bpf_kilobytes(server: &Server) -> f64 {
    let files = fs::read_dir(format!("/proc/{}/fdinfo", server.pid().as_raw_nonzero())).unwrap();
    let texts = files.filter_map(|file| fs::read_to_string(file.unwrap().path()).ok());
    texts.filter_map(|text| number_after("memlock:", &text)).sum::<f64>() / 1e3
}

fn number_after(key: &str, text: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// Dropping it ends them.
struct Processes(Vec<Child>);

impl Drop for Processes {
    fn drop(&mut self) {
        for child in &mut self.0 {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}
