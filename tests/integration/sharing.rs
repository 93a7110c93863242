//! Presets share groups and take long turns, so that a round interrupts each CPU less often.

use hwperf_exporter::testing::assert_near;
use hwperf_exporter::testing::internals::events::Encoding;
use hwperf_exporter::testing::internals::model::Cpu;
use hwperf_exporter::testing::internals::source::perf::Errno;
use hwperf_exporter::testing::metrics::Metrics;
use hwperf_exporter::testing::models::{Model, SUPPORTED};
use hwperf_exporter::testing::rig::Rig;
use hwperf_exporter::testing::scripted::{Kernel, MSR_PMU};
use hwperf_exporter::testing::tree::CORE_PMU;
use hwperf_exporter::testing::turns::{self, Run, Scaled};

const CPUS: usize = 4;
const QUIET: &str = include_str!("../../deploy/examples/quiet-node.toml");
/// They fit on the PMU together, and `cache` and `branch` share a group.
const TOGETHER: &str = "presets = ['software', 'ipc', 'cache', 'branch']";
const SMI: (u32, u64) = (MSR_PMU, 4);
const BRANCH_MISSES: (u32, u64) = (0, 5);

/// Each event has a rate of its own, so that a count in the wrong place would show.
fn kernel(model: &Model) -> Kernel {
    model.equip(Kernel::steady(|event, _| {
        let is_rare = event.type_id == 1 || is_event(event, SMI);
        let scale = if is_rare { 1e3 } else { 1e6 };
        scale * (100 + (event.config[0] + u64::from(event.type_id) * 7) % 97) as f64
    }))
}

fn sapphire_rapids(config: &str) -> (Kernel, Rig) {
    let model = Model::named("sapphirerapids");
    let kernel = kernel(&model).with_top_down_registers();
    let mut rig = Rig::start(&model.tree(), &kernel, config);
    rig.round();
    (kernel, rig)
}

fn interrupts_in_a_round(kernel: &Kernel, rig: &mut Rig) -> usize {
    let before = kernel.interrupts();
    rig.finish_round();
    kernel.interrupts() - before
}

fn is_event(event: &Encoding, wanted: (u32, u64)) -> bool {
    (event.type_id, event.config[0]) == wanted
}

fn states(scrape: &Metrics) -> [&str; 4] {
    ["software", "ipc", "cache", "branch"].map(|set| scrape.state(set))
}

#[test]
fn the_default_presets_interrupt_a_cpu_under_ten_times_a_round() {
    let (kernel, mut rig) = sapphire_rapids("");
    // Two turns begin and end, and two groups count all the time. Each of the two cores has its
    // sleep read, and the socket its own, its energy and two memory controllers.
    for _ in 0..20 {
        assert_eq!(interrupts_in_a_round(&kernel, &mut rig), CPUS * (2 * 2 + 2) + 2 + 4);
    }
    // Beside the NMI watchdog `flops` needs all the counters, so `ipc` takes turns too.
    kernel.pin(CORE_PMU, 0..4, 1);
    rig.pause();
    rig.resume();
    rig.round();
    assert_eq!(interrupts_in_a_round(&kernel, &mut rig), CPUS * (3 * 2 + 1) + 2 + 4);
}

#[test]
fn the_quiet_example_interrupts_a_cpu_twice_a_round_and_a_socket_once_more() {
    let (kernel, mut rig) = sapphire_rapids(QUIET);
    assert_eq!(interrupts_in_a_round(&kernel, &mut rig), CPUS * 2 + 1);
}

#[test]
fn sets_that_share_groups_publish_what_they_do_when_each_has_its_own() {
    for model in SUPPORTED {
        let [shared, apart] = ["auto", "always"].map(|multiplex| {
            let config = format!("presets = ['all']\nmultiplex = '{multiplex}'");
            Rig::start(&model.tree(), &kernel(&model), &config).rounds(2)
        });
        let mut compared = 0;
        for (series, value) in apart.0.iter().filter(|(it, _)| it.starts_with("hwperf_node_")) {
            let off = (shared.0[series] - value).abs();
            assert!(off <= 1e-3 * value.abs().max(1.0), "{}: {series} by {off}", model.name);
            compared += 1;
        }
        assert!(compared > 15, "{}", model.name);
    }
}

#[test]
fn top_downs_leader_leads_the_group_that_it_shares() {
    let (kernel, _rig) = sapphire_rapids("presets = ['branch', 'topdown']");
    let groups = kernel.groups_on(0);
    let [group] = &groups[..] else { panic!("{groups:?}") };
    assert!(is_event(&group[0], (CORE_PMU, 0x400)));
    assert!(group.iter().any(|event| is_event(event, BRANCH_MISSES)));
}

#[test]
fn what_the_kernel_refuses_in_a_shared_group_is_counted_alone_from_the_first_round() {
    let model = Model::named("sapphirerapids");
    let kernel = kernel(&model);
    kernel.refuse_mixed_groups();
    let mut rig = Rig::start(&model.tree(), &kernel, "presets = ['software', 'idle']");
    let scrape = rig.round();
    assert_eq!(
        ["software", "idle"].map(|set| (scrape.state(set), scrape.coverage(set))),
        [("ok", 1.0); 2]
    );
    let opens = kernel.calls().opens;
    rig.replan(&model.tree(), "presets = ['software', 'idle']");
    rig.rounds(3);
    let of_software = |group: &&Vec<Encoding>| [1, MSR_PMU].contains(&group[0].type_id);
    assert_eq!(kernel.groups_on(3).iter().filter(of_software).count(), 2);
    assert_eq!((kernel.calls().opens, rig.log()), (opens, vec![]));
}

#[test]
fn an_event_that_is_refused_on_one_cpu_costs_only_its_own_set() {
    let model = Model::named("sapphirerapids");
    let kernel = kernel(&model);
    kernel.refuse(|event, cpu| {
        (is_event(event, BRANCH_MISSES) && cpu == Cpu(2)).then_some(Errno::NOMEM)
    });
    let scrape = Rig::start(&model.tree(), &kernel, TOGETHER).round();
    assert_eq!(states(&scrape), ["ok", "ok", "ok", "partial"]);
}

#[test]
fn a_count_that_cannot_be_true_costs_only_its_own_set() {
    let model = Model::named("sapphirerapids");
    let kernel = model.equip(Kernel::new(|event, _, seconds| {
        let jumps = event.type_id == 0 && event.config[0] >= 4 && seconds > 3.0;
        (if event.type_id == 1 { 1e3 } else { 1e8 }) * seconds + if jumps { 1e14 } else { 0.0 }
    }));
    let scrape = Rig::start(&model.tree(), &kernel, TOGETHER).rounds(2);
    assert_eq!(states(&scrape), ["ok", "ok", "ok", "failed"]);
}

#[test]
fn each_set_reports_a_shared_group_that_breaks_and_then_has_its_own() {
    let (kernel, mut rig) = sapphire_rapids(TOGETHER);
    let is_of_both = |group: &Vec<Encoding>| group.iter().any(|it| is_event(it, BRANCH_MISSES));
    let leader = kernel.groups_on(0).into_iter().find(is_of_both).unwrap()[0];
    kernel.fail_reads(move |event, _| (*event == leader).then_some(Errno::IO));
    assert_eq!(states(&rig.round()), ["ok", "ok", "failed", "failed"]);
    assert_eq!(states(&rig.round()), ["ok", "ok", "failed", "ok"]);
}

#[test]
fn beside_another_program_the_sets_go_apart_and_share_again_an_hour_after_it() {
    let (kernel, mut rig) = sapphire_rapids(TOGETHER);
    let (shared, before) = (kernel.groups_on(0).len(), rig.round());
    kernel.pin(CORE_PMU, [1], 5);
    for _ in 0..2 {
        let scrape = rig.round();
        assert_eq!((states(&scrape), scrape.coverage("software")), (["ok"; 4], 1.0));
        assert_near(scrape.node("llc_mpki"), before.node("llc_mpki"), 1e-4);
    }
    assert_eq!(kernel.groups_on(0).len(), shared + 1);
    kernel.pin(CORE_PMU, [1], 0);
    rig.rounds(719);
    assert_eq!(kernel.groups_on(0).len(), shared + 1);
    assert_eq!((states(&rig.rounds(2)), kernel.groups_on(0).len()), (["ok"; 4], shared));
}

#[test]
fn a_shared_group_that_finds_no_room_costs_its_sets_one_round() {
    let (kernel, mut rig) = sapphire_rapids("presets = ['software', 'cache', 'branch']");
    kernel.pin(CORE_PMU, 0..4, 8);
    let states =
        |scrape: Metrics| ["software", "cache", "branch"].map(|set| scrape.state(set) == "ok");
    assert_eq!([rig.round(), rig.round()].map(states), [[true, false, false], [true; 3]]);
}

#[test]
fn a_pause_before_some_sets_have_had_their_turn_ends_no_sharing() {
    let (kernel, mut rig) = sapphire_rapids("");
    let before = interrupts_in_a_round(&kernel, &mut rig);
    rig.step();
    rig.pause();
    rig.resume();
    rig.round();
    assert_eq!(interrupts_in_a_round(&kernel, &mut rig), before);
}

#[test]
fn a_cpu_that_goes_offline_ends_no_sharing() {
    let (kernel, mut rig) = sapphire_rapids(TOGETHER);
    let shared = kernel.groups_on(0);
    kernel.freeze(3);
    kernel.refuse(|_, cpu| (cpu == Cpu(3)).then_some(Errno::NODEV));
    assert_eq!(states(&rig.rounds(3)), ["partial"; 4]);
    assert_eq!(kernel.groups_on(0), shared);
}

#[test]
fn a_users_set_comes_and_goes_without_reopening_a_shared_group() {
    let (kernel, mut rig) = sapphire_rapids("presets = ['software', 'idle']");
    let (tree, opens) = (Model::named("sapphirerapids").tree(), kernel.calls().opens);
    let own =
        "[[eventset]]\nname = 'own'\nevents.e = 'cs'\nmetric = [{ name = 'own', formula = 'e' }]";
    rig.replan(&tree, &format!("presets = ['software', 'idle']\n{own}"));
    assert_eq!(rig.rounds(2).state("own"), "ok");
    rig.replan(&tree, "presets = ['software', 'idle']");
    assert_eq!((rig.rounds(2).coverage("software"), kernel.calls().opens), (1.0, opens + CPUS));
}

#[test]
fn turns_are_long_only_where_two_sets_are_scaled_by_work_and_no_slice_is_given() {
    let has_one_turn_each = |sets, top, scaled| {
        let (busy, done) = (turns::square_wave(1.0, 1.0), turns::varying(1.0, 0.0));
        let mut run = Run::of_sets(sets, top, busy, done, scaled, 1);
        run.worst_error_at(2.0);
        let before = run.kernel.calls().enables;
        run.worst_error_at(55.0);
        run.kernel.calls().enables - before == 10 * sets
    };
    assert!(has_one_turn_each(2, "", Scaled::ByWork));
    assert!(!has_one_turn_each(3, "", Scaled::ByWork));
    assert!(!has_one_turn_each(2, "", Scaled::ByTime));
    assert!(!has_one_turn_each(2, "slice = '1s'", Scaled::ByWork));
}

#[test]
fn long_turns_count_bursts_within_the_targets() {
    for (duty, most) in [(0.5, 0.04), (0.1, 0.15)] {
        for period in [2.5, 5.0, 7.5, 10.0] {
            let (busy, done) =
                (turns::square_wave(period, duty), turns::varying(period * duty, 0.25));
            let error = Run::of_sets(2, "", busy, done, Scaled::ByWork, 1).worst_error_at(1000.0);
            assert!(error < most, "{error} when busy for {duty} of {period} s");
        }
    }
}

#[test]
fn where_all_sets_take_turns_the_preset_idle_shortens_none() {
    let coverage = |presets: &str, set: &str| {
        let (_, mut rig) = sapphire_rapids(&format!("multiplex = 'always'\npresets = [{presets}]"));
        rig.round().get("hwperf_eventset_coverage_ratio", &[("eventset", set)])
    };
    let (without, with) = ("'ipc', 'branch'", "'ipc', 'branch', 'idle'");
    assert_near(coverage(without, "branch"), 0.5, 0.01);
    assert_near(coverage(with, "branch"), 0.5, 0.01);
    assert_near(coverage(with, "idle"), 1.0, 0.01);
}
