//! Large machines on the scripted kernel: all presets of a Sapphire Rapids, per hwthread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::env;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use hwperf_exporter::testing::internals::derive::Deriver;
use hwperf_exporter::testing::internals::model::{Readings, Workloads};
use hwperf_exporter::testing::internals::output::{Format, Store};
use hwperf_exporter::testing::internals::plan::Plan;
use hwperf_exporter::testing::internals::workload::Scanner;
use hwperf_exporter::testing::models::Model;
use hwperf_exporter::testing::rig::Rig;
use hwperf_exporter::testing::scripted::{Kernel, MSR_PMU, is_in_hook};
use hwperf_exporter::testing::tree::Tree;
use serde::{Deserialize, Serialize};

use crate::gauge::{self, Targets, timed};
use crate::{api_server, bare};

/// Sockets, cores per socket, threads per core, pods, and scopes.
type Case = (u32, u32, u32, Pods, &'static str);

#[derive(Clone, Copy, PartialEq)]
pub struct Pods {
    /// Each has a core.
    pinned: u32,
    sharing: u32,
    has_bpf: bool,
}

pub const NO_PODS: Pods = Pods { pinned: 0, sharing: 0, has_bpf: false };
/// Ten is the most that the default descriptors allow in cgroup mode.
pub const UNPINNED_PODS: Pods = Pods { sharing: 250, ..NO_PODS };
pub const PODS_BY_BPF: Pods = Pods { has_bpf: true, ..UNPINNED_PODS };

const FEW: u32 = 50;
const FINEST: &str = "scopes = ['hwthread', 'socket', 'node']";
const CASES: [Case; 11] = [
    (1, 51, 1, NO_PODS, FINEST),
    (2, 128, 2, NO_PODS, FINEST),
    (20, 128, 2, NO_PODS, FINEST),
    (2, 128, 2, Pods { pinned: 250, ..NO_PODS }, FINEST),
    (2, 128, 2, PODS_BY_BPF, FINEST),
    (2, 128, 2, UNPINNED_PODS, FINEST),
    (2, 128, 2, NO_PODS, ""),
    (2, 128, 2, NO_PODS, "scopes = ['socket', 'node']"),
    (2, 128, 2, NO_PODS, "scopes = ['node']"),
    (2, 128, 2, Pods { pinned: FEW, ..NO_PODS }, FINEST),
    (2, 128, 2, Pods { sharing: FEW, ..PODS_BY_BPF }, FINEST),
];
/// Each case has a process of its own, for the sake of the memory figure.
const CHILD: &str = "HWPERF_BENCH_SCALE_CASE";
const ROUNDS: usize = 21;
/// Trials of quick work go on for this long, so that no burst of noise covers them all.
const LEAST_SPAN: Duration = Duration::from_secs(3);

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[expect(unsafe_code, reason = "an allocator is the only place to count allocations")]
// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(usize::from(!is_in_hook()), Ordering::Relaxed);
        // SAFETY: as for this call.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        ALLOCATIONS.fetch_add(usize::from(!is_in_hook()), Ordering::Relaxed);
        // SAFETY: as for this call.
        unsafe { System.realloc(pointer, layout, size) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as for this call.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Times are in milliseconds. Each is the least of its trials, since noise only ever adds to it.
#[derive(Serialize, Deserialize)]
struct Figures {
    series: usize,
    plain_bytes: usize,
    gzip_bytes: usize,
    plan: f64,
    scan: f64,
    scan_allocations: f64,
    round: f64,
    derive: f64,
    encode: f64,
    bare_encode: f64,
    allocations: f64,
    /// The peak after planning, after deriving, after a round and after encoding, less the scripted
    /// kernel's groups.
    megabytes: [f64; 4],
}

pub fn run(targets: &mut Targets) {
    let all: [Figures; CASES.len()] = std::array::from_fn(|index| {
        let child = Command::new(env::current_exe().unwrap())
            .env(CHILD, index.to_string())
            .output()
            .unwrap();
        serde_json::from_slice(&child.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&child.stderr)))
    });
    println!(
        "hwthreads  pinned  sharing  series    plan    scan   round  derive  encode    bare  allocations  peak MB after plan, derive, round, encode"
    );
    for ((sockets, cores, threads, Pods { pinned, sharing, .. }, _), f) in
        CASES.iter().zip(&all).take(6)
    {
        let times = [f.plan, f.scan, f.round, f.derive, f.encode, f.bare_encode]
            .map(|ms| format!("{ms:8.2}"));
        let (cpus, times) = (sockets * cores * threads, times.concat());
        println!(
            "{cpus:9}{pinned:8}{sharing:9}{:8}{times}{:13}  {:5.1?}",
            f.series,
            f.scan_allocations + f.allocations,
            f.megabytes
        );
    }
    println!(
        "\nTimes are in ms. `round` has `derive` in it but not `scan`, and `encode` has gzip. On 512 hwthreads:\n"
    );
    for index in [1, 6, 7, 8] {
        let Figures { series, plain_bytes, gzip_bytes, .. } = all[index];
        let scopes =
            Some(CASES[index].4).filter(|line| !line.is_empty()).unwrap_or("the default scopes");
        println!("{scopes:42}{series:6} series{plain_bytes:9} bytes{gzip_bytes:8} with gzip");
    }
    println!();
    let [small, large, huge, pinned, by_bpf, unpinned, .., few_pinned, few_by_bpf] = &all;
    let stages = |f: &Figures| [f.plan, f.round, f.derive, f.encode];
    let growth = stages(huge).into_iter().zip(stages(large)).map(|(huge, large)| huge / large);
    for (stage, growth) in ["Plan", "Round", "Derive", "Encode"].into_iter().zip(growth) {
        targets.at_most(&format!("{stage}, 5,120 over 512 hwthreads"), growth, 15.0);
    }
    let pods = [("no", large), ("pinned", pinned), ("BPF's", by_bpf), ("cgroup mode's", unpinned)];
    for (what, f) in pods {
        let over_bare = |time: f64| (time + f.round + f.encode) / f.bare_encode;
        let name = format!("Scan, round and scrape over bare, {what} pods");
        targets.at_most(&name, over_bare(f.scan), 2.0);
        targets.at_most("Peak MB", f.megabytes[3], 32.0);
    }
    targets.at_most(
        "Allocations per round, 5,120 less 51 hwthreads",
        huge.allocations - small.allocations,
        0.0,
    );
    // A list that grows by doubling takes a few more, but not one for each pod.
    for (what, many, few) in [("pinned", pinned, few_pinned), ("BPF's", by_bpf, few_by_bpf)] {
        let in_all = |f: &Figures| f.scan_allocations + f.allocations;
        let further = (in_all(many) - in_all(few)) / f64::from(250 - FEW);
        targets.at_most(
            &format!("A scan's and a round's allocations for each further pod, {what}"),
            further,
            0.2,
        );
    }
}

/// Returns whether this process is there to measure one case.
pub fn serve_as_child() -> bool {
    let case = env::var(CHILD).ok().map(|index| CASES[index.parse::<usize>().unwrap()]);
    case.inspect(|case| println!("{}", serde_json::to_string(&measure(*case)).unwrap())).is_some()
}

/// Rates differ from CPU to CPU and from round to round, so that values have all their digits.
/// Pods that share run on every CPU that is not pinned.
pub fn machine(sockets: u32, cores: u32, threads: u32, pods: Pods) -> (Tree, Kernel) {
    let model = Model::named("sapphirerapids");
    let kernel = Kernel::new(|event, cpu, seconds| {
        let own = ((event.config[0] % 9973 + 1) * u64::from(cpu.0 + 7)) as f64;
        // As many page faults or SMIs as instructions would not be believed.
        let is_smi = (event.type_id, event.config[0]) == (MSR_PMU, 4);
        let rate = if event.type_id == 1 || is_smi { 1e4 } else { 1e8 };
        rate * (2.0 + own.sin()) * (seconds + 0.3 * (seconds + own).sin() + 0.3)
    });
    let kernel = kernel.with_cgroups(
        move |_, cpu, seconds| if cpu.0 % 256 < pods.pinned { 0.0 } else { seconds / 500.0 },
        |event, _| 1234.567 * (event.config[0] + 1) as f64,
    );
    let tree = model.tree_of(sockets, cores, threads);
    add_pods(&tree, pods);
    let kernel = if pods.has_bpf { kernel.with_bpf(tree.permit_bpf()) } else { kernel };
    (tree, model.equip(kernel).with_top_down_registers())
}

/// As with the kubelet's static CPU manager, on 512 hwthreads.
fn add_pods(tree: &Tree, Pods { pinned, sharing, .. }: Pods) {
    let rest = format!("{pinned}-255,{}-511", pinned + 256);
    for pod in 0..pinned + sharing {
        let folder = pod_folder(pod);
        let own = if pod < pinned { format!("{pod},{}", pod + 256) } else { rest.clone() };
        for (part, cpus, used) in
            [("", "0-511", 90.0), ("sandbox", "0-511", 0.02), ("app", &own, 90.0)]
        {
            tree.pin_cgroup(&format!("{folder}/{part}"), cpus);
            tree.charge_cgroup(&format!("{folder}/{part}"), used, 0.0);
        }
        tree.cgroup(&folder, &[("cpu.pressure", "some avg10=0.00 total=12345")]);
    }
}

fn pod_folder(pod: u32) -> String {
    format!("kubepods/pod{}", pod_uid(pod))
}

fn pod_uid(pod: u32) -> String {
    format!("0c1f5d2e-7a44-4b6b-9d1c-{pod:012}")
}

/// Its milliseconds and allocations. Every pod has run since the scan before, which is the dearest case.
fn scan_cost(tree: &Tree, plan: &Plan, pods: Pods) -> [f64; 2] {
    let Some(search) = plan.search() else { return [0.0; 2] };
    let mut files = Vec::new();
    for pod in (0..pods.pinned + pods.sharing).map(pod_folder) {
        for part in ["", "app"] {
            let path = tree.path(&format!("sys/fs/cgroup/{pod}/{part}/cpu.stat"));
            files.push(File::options().write(true).open(path).unwrap());
        }
    }
    let (mut scanner, mut last) = (naming_scanner(tree).watching(), None);
    let scans: [[f64; 2]; ROUNDS] = std::array::from_fn(|scan| {
        // Like the kernel's own changes, writes to a file that stays open are not reported.
        for file in &files {
            file.write_all_at(format!("usage_usec 9{scan:02}").as_bytes(), 0).unwrap();
        }
        let before = ALLOCATIONS.load(Ordering::Relaxed);
        // The sampler holds each scan until it has the next.
        let (_, time) = timed(|| last = Some(scanner.scan(search).unwrap()));
        [time.as_secs_f64() * 1e3, (ALLOCATIONS.load(Ordering::Relaxed) - before) as f64]
    });
    assert!(last.unwrap().found.iter().all(|pod| pod.owner.is_some()), "each has its name");
    // In some scans a pod has its turn to be read whole, which comes once in 240.
    [0, 1].map(|figure| gauge::least(scans.map(|scan| scan[figure])))
}

fn naming_scanner(tree: &Tree) -> Scanner {
    Scanner::new(&tree.roots()).naming_pods(Duration::from_secs(10))
}

fn measure((sockets, cores, threads, pods, scopes): Case) -> Figures {
    let (tree, kernel) = machine(sockets, cores, threads, pods);
    let mut config = scopes.to_owned();
    if pods != NO_PODS {
        let uids: Vec<String> = (0..pods.pinned + pods.sharing).map(pod_uid).collect();
        let path = tree.write("kubeconfig", &api_server::start(&uids));
        config += &format!("\n[workloads]\nkubernetes = true\nkubeconfig = {path:?}");
    }
    let plan = least_time(|| drop(tree.plan(&config)));
    let peak = || gauge::status_megabytes("self", "VmHWM:") - kernel.bytes() as f64 / 1e6;
    let after_plan = peak();
    let derive = derive_time(&tree.plan(&config));
    let after_derive = peak();
    let mut rig = Rig::start(&tree, &kernel, &config);
    rig.world.scanner = naming_scanner(&tree);
    let store = Store::new((*rig.about).clone());
    store.publish(rig.finish_round());
    let after_round = peak();
    let rounds: [(Duration, usize, Duration); ROUNDS] = std::array::from_fn(|_| {
        let (mut time, mut allocations) = (Duration::ZERO, 0);
        store.publish(rig.finish_round_by(|sampler, world| {
            let before = ALLOCATIONS.load(Ordering::Relaxed);
            let in_hook = kernel.time_in_hook();
            let taken = timed(|| sampler.step(world)).1 - (kernel.time_in_hook() - in_hook);
            (time, allocations) =
                (time + taken, allocations + ALLOCATIONS.load(Ordering::Relaxed) - before);
        }));
        (time, allocations, timed(|| store.body(Format::Classic, true, Instant::now())).1)
    });
    let megabytes = [after_plan, after_derive, after_round, peak()];
    let [plain, gzip] = [false, true].map(|gzip| store.body(Format::Classic, gzip, Instant::now()));
    let snapshot = store.fresh_snapshot(Instant::now()).unwrap();
    assert_eq!(rig.world.workloads.observed().count(), (pods.pinned + pods.sharing) as usize);
    let [scan, scan_allocations] = scan_cost(&tree, rig.sampler.plan(), pods);
    Figures {
        series: plain
            .split(|byte| *byte == b'\n')
            .filter(|line| line.first().is_some_and(|b| *b != b'#'))
            .count(),
        plain_bytes: plain.len(),
        gzip_bytes: gzip.len(),
        plan,
        scan,
        scan_allocations,
        round: gauge::least(rounds.map(|(time, ..)| time.as_secs_f64() * 1e3)),
        derive,
        encode: gauge::least(rounds.map(|(.., time)| time.as_secs_f64() * 1e3)),
        bare_encode: least_time(|| bare::encode(snapshot.clone())),
        allocations: gauge::median(rounds.map(|(_, allocations, _)| allocations as f64)),
        megabytes,
    }
}

fn least_time(mut work: impl FnMut()) -> f64 {
    let start = Instant::now();
    let trials = (0..).take_while(|trial| *trial < ROUNDS || start.elapsed() < LEAST_SPAN);
    gauge::least(trials.map(|_| timed(&mut work).1.as_secs_f64() * 1e3))
}

/// Of the hardware scopes. The workloads' part shows in the round alone.
fn derive_time(plan: &Plan) -> f64 {
    let (mut deriver, mut readings) = (Deriver::default(), Readings::default());
    deriver.set_plan(plan);
    readings.clear(Duration::from_secs(5));
    readings.counts.begin(plan.slots());
    for slot in 0..plan.slots() {
        readings.counts.set(slot.into(), 1e9 + slot as f64, None);
    }
    least_time(|| drop(deriver.derive(plan, &Workloads::default(), &mut readings)))
}
