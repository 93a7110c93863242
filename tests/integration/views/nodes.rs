//! Scripted nodes with workloads, and a server for them.

use std::fs;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::Router;
use hwperf_exporter::testing::internals::events::Encoding;
use hwperf_exporter::testing::internals::model::{JobFacts, Scope, Snapshot};
use hwperf_exporter::testing::internals::output::Store;
use hwperf_exporter::testing::internals::web::{self, Limits, WebConfig};
use hwperf_exporter::testing::internals::workload::{Scan, ScanError};
use hwperf_exporter::testing::models::Model;
use hwperf_exporter::testing::rig::Rig;
use hwperf_exporter::testing::scripted::{Kernel, MSR_PMU};
use hwperf_exporter::testing::tree::Tree;

const PODS: u32 = 250;
const ROUND: f64 = 5.0;
const DEPLOYMENTS: [&str; 7] = [
    "shop/cart",
    "shop/checkout",
    "search/indexer",
    "search/frontend",
    "media/thumbnails",
    "payments/ledger",
    "monitoring/log-shipper",
];
/// A label with what would clear a terminal, set its title, and start a tag.
pub const ODD_LABEL: &str = "物理\x1b[2J\x1b]0;title\x07<b>";

/// What the pod of a number does on the two hwthreads of the core of that number.
struct Load {
    name: String,
    /// The share of the time for which each is busy.
    busy: f64,
    ipc: f64,
    mpki: f64,
    throttled: f64,
}

fn load(number: u32) -> Load {
    let noise = |step: u32| f64::from(number * step % 97) / 97.0;
    let (name, busy, ipc, mpki, throttled) = match number {
        40 => ("batch/etl", 1.0, 0.4, 31.0, 0.0),
        150..158 => {
            ("ml/trainer", 0.98 - f64::from(number - 150) * 0.04, 2.9 + noise(31) / 3.0, 0.3, 0.0)
        }
        77 => ("shop/recommender", 0.95, 1.1, 6.0, 0.25),
        PODS.. => ("", 0.001, 0.3, 1.0, 0.0),
        _ => {
            let name = DEPLOYMENTS[number as usize % DEPLOYMENTS.len()];
            (name, 0.05 + noise(37) / 2.0, 0.7 + noise(59) * 0.7, 1.0 + noise(13) * 3.0, 0.0)
        }
    };
    Load { name: format!("{name}-{number}"), busy, ipc, mpki, throttled }
}

fn per_second(event: &Encoding, Load { busy, ipc, mpki, .. }: &Load) -> f64 {
    let cycles = busy * 2.6e9;
    match (event.type_id, event.config[0]) {
        (0, 0) | (MSR_PMU, 1) => cycles,
        (0, 1) => cycles * ipc,
        (MSR_PMU, 0) => 2e9,
        (MSR_PMU, 2) => busy * 2e9,
        (1, 2) => busy * mpki * 90.0,
        (1, _) => busy * 4000.0 / ipc,
        // The energy of a package and of its DRAM, and a memory controller's lines.
        (12, 2) => 310.0 * 4_294_967_296.0,
        (12, 3) => 42.0 * 4_294_967_296.0,
        (20.., _) => 2.1e8,
        _ => cycles * ipc * mpki / 1000.0,
    }
}

fn name_pods(scan: &mut Result<Scan, ScanError>) {
    for pod in &mut scan.as_mut().unwrap().found {
        let pod = Arc::make_mut(pod);
        let name = load(pod.labels[0].1.to_string().parse().unwrap()).name;
        let (namespace, name) = name.split_once('/').unwrap();
        Arc::make_mut(&mut pod.labels).truncate(1);
        Arc::make_mut(&mut pod.labels)
            .extend([("namespace", namespace.into()), ("pod", name.into())]);
    }
}

/// 512 CPUs and 250 pods, after its second round.
pub static LARGE: LazyLock<Arc<Store>> = LazyLock::new(|| {
    let model = Model::named("icelake-sp");
    let tree = model.tree_of(2, 128, 2);
    let loads: Vec<Load> = (0..256).map(load).collect();
    let kernel = Kernel::steady(move |event, cpu| per_second(event, &loads[cpu.0 as usize % 256]));
    tree.pin_cgroup("", "0-511");
    let write = |pod: u32, file: &str, text: String| {
        let path = tree.path(&format!("sys/fs/cgroup/kubepods/pod{pod}/{file}"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        // Replacing a file, as the tree does, makes ext4 wait for the disk.
        let _ = fs::remove_file(&path);
        fs::write(path, text).unwrap();
    };
    for pod in 0..PODS {
        write(pod, "cpuset.cpus.effective", format!("{pod},{}", pod + 256));
    }
    let run_until = |seconds: f64| {
        for pod in 0..PODS {
            let Load { busy, throttled, .. } = load(pod);
            let [used, throttled] = [2.0 * busy, throttled].map(|share| share * seconds * 1e6);
            write(pod, "cpu.stat", format!("usage_usec {used:.0}\nthrottled_usec {throttled:.0}"));
        }
        let line =
            |cpu: u32| format!("cpu{cpu} {:.0} 0 0\n", load(cpu % 256).busy * seconds * 100.0);
        tree.write("proc/stat", &(0..512).map(line).collect::<String>());
    };
    run_until(0.0);
    let config = "presets = ['ipc', 'cache', 'memory', 'energy', 'software']\n\
        [workloads]\nkubernetes = true";
    let mut rig = Rig::start(&tree, &model.equip(kernel), config);
    rig.world.amend = name_pods;
    let store = store_of(&rig, &tree);
    for seconds in [1.0, 1.0 + ROUND] {
        run_until(seconds);
        publish(&store, rig.finish_round());
    }
    store
});

/// Two CPUs without a PMU, with the jobs 99 and 100 and a pod, after its first round.
pub struct Small {
    pub tree: Tree,
    pub rig: Rig,
    pub store: Arc<Store>,
    rounds: f64,
}

impl Small {
    pub fn new() -> Small {
        let tree = Tree::new(1, 2, 1);
        charge_small(&tree, 0.0);
        let kernel = Kernel::steady(|_, cpu| [1000.0, 4000.0][cpu.0 as usize])
            .with_cgroups(|_, _, time| time / 4.0, |_, _| 800.0);
        let mut rig = Rig::start(&tree, &kernel, "[workloads]\nkubernetes = true\nslurm = true");
        rig.world.amend = label_jobs;
        let store = store_of(&rig, &tree);
        publish(&store, rig.finish_round());
        Small { tree, rig, store, rounds: 0.0 }
    }

    pub fn finish_round(&mut self) {
        self.rounds += 1.0;
        charge_small(&self.tree, self.rounds * ROUND);
        publish(&self.store, self.rig.finish_round());
    }
}

/// The one with the most CPU time in all is the least busy now.
fn charge_small(tree: &Tree, seconds: f64) {
    tree.charge_cgroup("system.slice/slurmstepd.scope/job_99", 9000.0 + 0.1 * seconds, 0.0);
    tree.charge_cgroup("system.slice/slurmstepd.scope/job_100", 1.2 * seconds, 0.0);
    tree.charge_cgroup("kubepods/podabc", 0.5 * seconds, 0.2 * seconds);
}

fn label_jobs(scan: &mut Result<Scan, ScanError>) {
    for job in scan.as_mut().unwrap().found.iter_mut().filter(|it| it.scope == Scope::Job) {
        let account = if job.name() == "99" { ODD_LABEL } else { "chemistry" };
        let labels = Some(vec![("account", account.into())]);
        Arc::make_mut(job).job = Some(Arc::new(JobFacts { labels, ..JobFacts::default() }));
    }
}

fn store_of(rig: &Rig, tree: &Tree) -> Arc<Store> {
    let store = Store::new((*rig.about).clone());
    store.set_machine(tree.machine());
    Arc::new(store)
}

/// It stays fresh however slow the tests are.
fn publish(store: &Store, snapshot: Snapshot) {
    store.publish(Snapshot { lifetime: Duration::from_secs(86_400), ..snapshot });
}

pub fn router(store: &Arc<Store>) -> Router {
    web::router(store.clone(), &"/metrics".parse().unwrap())
}

/// The product's server within the test. Gives its URL.
pub fn serve(router: Router) -> String {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let mut server = web::Server::new(listener, router, WebConfig::default(), Limits::within(64));
    std::thread::spawn(move || runtime.block_on(server.accept()));
    url
}
