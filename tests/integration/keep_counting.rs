//! `keep_counting`: sets that go on while the PMU is a job's.

use std::time::Duration;

use hwperf_exporter::testing::assert_near;
use hwperf_exporter::testing::internals::config::Config;
use hwperf_exporter::testing::internals::host::Clock;
use hwperf_exporter::testing::internals::model::ConfigText;
use hwperf_exporter::testing::metrics::Metrics;
use hwperf_exporter::testing::models::Model;
use hwperf_exporter::testing::rig::{self, Options, Rig};
use hwperf_exporter::testing::scripted::Kernel;
use hwperf_exporter::testing::tree::Tree;

const POWER_PMU: u32 = 77;
const WATTS: f64 = 200.0;
const JOULES: &str = "package_energy_joules_total";
const PRESETS: &str = "presets = ['ipc', 'energy', 'software']\n";

/// Two sockets, on CPUs 0 and 1 and on 2 and 3.
fn machine() -> (Tree, Kernel) {
    let tree = Tree::new(2, 2, 1);
    tree.core_pmu("cpu", 4);
    let files = [
        ("cpumask", "0,2"),
        ("events/energy-pkg", "config=2"),
        ("events/energy-pkg.scale", "1e-6"),
    ];
    tree.pmu("power", POWER_PMU, &files);
    (tree, Kernel::steady(|event, _| if event.type_id == POWER_PMU { 1e8 } else { 1e6 }))
}

fn keeping(sets: &str) -> String {
    format!("{PRESETS}lock.keep_counting = [{sets}]\n")
}

#[track_caller]
fn assert_only_energy_counts(scrape: &Metrics, kernel: &Kernel) {
    assert_eq!(scrape.get("hwperf_paused", &[]), 1.0);
    assert_eq!(
        ["energy", "ipc", "software"].map(|set| scrape.state(set)),
        ["ok", "paused", "paused"]
    );
    let mut of_node = scrape.0.keys().filter(|series| series.starts_with("hwperf_node_"));
    assert!(of_node.all(|series| series.contains("energy") || series.contains("power")));
    assert_eq!((kernel.descriptors(), kernel.enabled_groups()), (2, 2));
}

#[test]
fn energy_loses_nothing_through_a_pause_and_is_in_every_scrape() {
    let (tree, kernel) = machine();
    let mut rig = Rig::start(&tree, &kernel, &keeping("'energy'"));
    let started = kernel.now();
    let joules_by_now = || WATTS * (kernel.now() - started).as_secs_f64();
    rig.rounds(2);
    kernel.sleep(Duration::from_millis(1300));

    let snapshot = rig.pause();
    let scrape = rig.scrape(snapshot);
    assert_only_energy_counts(&scrape, &kernel);
    assert_near(scrape.node(JOULES), joules_by_now(), 1e-6);
    assert!(!scrape.0.contains_key("hwperf_node_package_power_watts"), "no time has passed");
    let opens = kernel.calls().opens;
    for _ in 0..3 {
        let scrape = rig.round();
        assert_only_energy_counts(&scrape, &kernel);
        assert_near(scrape.node(JOULES), joules_by_now(), 1e-6);
        assert_near(scrape.node("package_power_watts"), WATTS, 1e-6);
    }
    assert_eq!(kernel.calls().opens, opens);

    kernel.sleep(Duration::from_millis(700));
    let at_the_end = joules_by_now();
    let snapshot = rig.resume();
    assert_near(rig.scrape(snapshot).node(JOULES), at_the_end, 1e-6);
    let scrape = rig.round();
    assert_near(scrape.node(JOULES), joules_by_now(), 1e-6);
    assert_near(scrape.node("cycles_total"), 4e6 * (6.0 + 1.3 + 1.0), 1e-6);
}

#[test]
fn a_job_with_a_socket_is_charged_while_it_has_the_pmu() {
    let (tree, kernel) = machine();
    tree.pin_cgroup("slurmstepd.scope/job_1", "0-1");
    let mut rig = Rig::start(&tree, &kernel, &(keeping("'energy'") + "workloads.slurm = true"));
    let before = rig.rounds(2);
    rig.pause();
    let after = rig.rounds(3);
    let rise = |name: &str| after.get(name, &[]) - before.get(name, &[]);
    assert_near(rise(&format!("hwperf_job_{JOULES}")), 11.0 * WATTS / 2.0, 1e-6);
    assert_eq!(rise("hwperf_job_measured_seconds_total"), 0.0);
}

#[test]
fn a_start_or_a_reload_during_a_pause_opens_only_what_is_kept() {
    let (tree, kernel) = machine();
    let options = Options { starts_paused: true, ..rig::options() };
    let mut rig = Rig::start_with(&tree, &kernel, &keeping("'energy'"), options);
    let scrape = rig.round();
    assert_only_energy_counts(&scrape, &kernel);
    assert_near(scrape.node(JOULES), WATTS, 1e-6);

    rig.replan(&tree, &keeping(""));
    assert_eq!((rig.rounds(2).state("energy"), kernel.descriptors()), ("paused", 0));
    rig.replan(&tree, &keeping("'energy'"));
    let scrape = rig.round();
    assert_only_energy_counts(&scrape, &kernel);
    assert_near(scrape.node("package_power_watts"), WATTS, 1e-6);
    assert_eq!(kernel.most_descriptors(), 2);
}

#[test]
fn kept_sets_go_on_taking_turns() {
    let (tree, kernel) = machine();
    let config = format!("multiplex = 'always'\n{}", keeping("'energy', 'software'"));
    let mut rig = Rig::start(&tree, &kernel, &config);
    rig.round();
    rig.step();
    rig.pause();
    let scrape = rig.rounds(2);
    assert_near(scrape.coverage("energy"), 0.5, 1e-3);
    assert_near(scrape.node("package_power_watts"), WATTS, 1e-3);
}

#[test]
fn a_pause_a_moment_into_a_kept_sets_turn_scales_nothing_up_from_it() {
    let (tree, _) = machine();
    let config = format!("multiplex = 'always'\n{}", keeping("'energy', 'software'"));
    for (rounds, turns) in (1..5).flat_map(|rounds| [(rounds, 2), (rounds, 3)]) {
        // A meter steps once in a millisecond, so that a moment sees a whole step or none.
        let kernel = Kernel::new(|event, _, seconds| match event.type_id {
            POWER_PMU => 1e5 * (seconds * 1e3).floor(),
            _ => 1e6 * seconds,
        });
        let mut rig = Rig::start(&tree, &kernel, &config);
        rig.rounds(rounds);
        (0..turns).for_each(|_| drop(rig.step()));
        kernel.sleep(Duration::from_nanos(
            1_000_001 - u64::from(kernel.now().subsec_nanos() % 1_000_000),
        ));
        rig.pause();
        let (joules, truth) = (rig.round().node(JOULES), WATTS * kernel.now().as_secs_f64());
        assert!(joules < 1.01 * truth, "{joules} J of {truth}");
    }
}

#[test]
fn a_set_with_a_core_counter_is_not_kept() {
    let mistake = |config: &str| {
        let mistakes = Config::parse(&ConfigText::new("config.toml", config)).unwrap_err();
        mistakes[0].message.clone()
    };
    assert!(mistake(&keeping("'ipc'")).starts_with("`ipc` cannot keep counting"));
    let own = "[[eventset]]\nname = 'own'\nevents = { a = 'cpu-clock', b = 'cpu/event=1/' }";
    assert!(mistake(&(keeping("'own'") + own)).starts_with("`own` cannot keep counting"));
    assert_eq!(mistake(&keeping("'enrgy'")), "undefined event set `enrgy`");

    let (model, config) = (Model::named("icelake-sp"), "lock.keep_counting = ['flops']");
    assert!(
        model.tree().plan(config).problems()[0].message.starts_with("`flops` pauses all the same")
    );
    let kernel = model.equip(Kernel::steady(|_, _| 1e6));
    let mut rig = Rig::start(&model.tree(), &kernel, config);
    rig.pause();
    assert_eq!((rig.round().state("flops"), kernel.descriptors()), ("paused", 0));
}
