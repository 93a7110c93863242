//! The method `bpf` on the scripted kernel.

use std::sync::Arc;

use hwperf_exporter::testing::internals::host::Clock;

use super::*;

const ALL: &str = "cgroups = ['/*']";
const OTHER: &str = "
    [[eventset]]
    name = 'other'
    events = { a = 'r3', b = 'r4' }
    metric = [{ name = 'other', formula = 'a + b', kind = 'counter' }]";

fn hooked(cgroups: &[&str], kernel: Kernel) -> (Tree, Kernel) {
    let tree = tree_with(cgroups);
    let kernel = kernel.with_bpf(tree.permit_bpf());
    (tree, kernel)
}

#[test]
fn a_workload_has_every_per_cpu_metric_from_its_first_round_and_no_descriptor() {
    let (tree, kernel) = hooked(&[], part_time());
    let mut rig = Rig::start(&tree, &kernel, &config("", &format!("{WORK}{OTHER}{MEMORY}"), ALL));
    rig.round();
    let descriptors = kernel.descriptors();
    tree.cgroup("busy", &[]);
    tree.cgroup("idle", &[]);
    let scrape = rig.round();
    let values = |cgroup| {
        ["done_total", "other_total", "ratio", "pace", "coverage_ratio", "l3_share_ratio", "reads"]
            .map(|metric| of(&scrape, cgroup, metric))
    };
    let busy = [Some(5e5), Some(35e5), Some(0.5), Some(1e6), Some(1.0), Some(1.0), None];
    assert_eq!(values("busy"), busy);
    assert_eq!(values("idle"), [Some(0.0), Some(0.0), None, None, None, None, None]);
    assert_eq!(label(&scrape, "hwperf_cgroup_info", "method"), ["bpf", "bpf"]);
    assert_eq!(kernel.descriptors(), descriptors);
}

#[test]
fn workloads_add_no_turn_and_are_scaled_under_the_nodes() {
    let (tree, kernel) = hooked(&["a"], part_time().with_counters(CORE_PMU, 2));
    let scrape = Rig::start(&tree, &kernel, &config("", WORK, ALL)).rounds(2);
    assert_eq!(scrape.coverage("work"), 1.0);

    let scrape = Rig::start(&tree, &kernel, &config("", &format!("{WORK}{OTHER}"), ALL)).rounds(2);
    assert_near(of(&scrape, "a", "coverage_ratio").unwrap(), 0.5, 1e-3);
    assert_near(of(&scrape, "a", "rate").unwrap(), 1e5, 1e-3);
}

#[test]
fn a_counter_that_fails_on_a_cpu_is_absent_only_for_those_that_ran_under_its_l3() {
    let schedule = |name: &str, cpu: Cpu, time: f64| match (name, cpu.0) {
        ("near", 0) | ("far", 3) => time / 10.0,
        _ => 0.0,
    };
    let (tree, kernel) = hooked(&["near", "far"], kernel(schedule));
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, ALL));
    rig.round();
    kernel.freeze(0);
    let rates = |scrape: Metrics| ["near", "far"].map(|name| of(&scrape, name, "rate"));
    assert_eq!(rates(rig.round()), [None, Some(1e5)]);
    assert_eq!(rates(rig.round()), [Some(1e5); 2]);
}

#[test]
fn a_kernel_that_refuses_the_program_leaves_cgroup_mode_and_is_asked_again() {
    let (tree, kernel) = (tree_with(&["a"]), part_time());
    let root = tree.permit_bpf();
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, ALL));
    let scrape = rig.round();
    assert_eq!(label(&scrape, "hwperf_cgroup_info", "method"), ["cgroup"]);
    assert_eq!(of(&scrape, "a", "done_total"), Some(1e5));
    assert_eq!(scrape.values("hwperf_bpf_attached"), [0.0]);
    assert_eq!(rig.log(), ["the method `bpf` fails: the kernel refuses the program"]);

    kernel.clone().with_bpf(root);
    let scrape = rig.rounds(20);
    assert_eq!(label(&scrape, "hwperf_cgroup_info", "method"), ["bpf"]);
    assert_near(of(&scrape, "a", "done_total").unwrap(), 101e5, 1e-6);
}

#[test]
fn a_config_that_allows_only_bpf_says_why_it_counts_nothing() {
    let only_bpf = config("", WORK, "cgroups = ['/*']\nmethod = 'bpf'");
    let tree = tree_with(&["a"]);
    let mut rig = Rig::start(&tree, &part_time(), &only_bpf);
    let scrape = rig.round();
    assert_eq!(label(&scrape, "hwperf_workloads_uncounted", "reason"), ["no_method"]);
    assert!(matches!(&rig.log()[..], [line] if line.contains("lacks CAP_BPF")));
}

#[test]
fn a_reload_keeps_the_program_if_it_keeps_the_counters_and_totals_go_on() {
    let (tree, kernel) = hooked(&["a"], part_time());
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, ALL));
    rig.round();
    for (sets, attachments, total) in
        [(format!("{WORK}\n"), 1, 6e5), (format!("{OTHER}{WORK}"), 2, 11e5)]
    {
        rig.replan(&tree, &config("", &sets, ALL));
        let scrape = rig.round();
        // A new program misses the moment in which the new counters are tried.
        assert_near(of(&scrape, "a", "done_total").unwrap(), total, 1e-3);
        assert_near(of(&scrape, "a", "rate").unwrap(), 1e5, 1e-6);
        assert_eq!(kernel.calls().attachments, attachments);
    }
}

#[test]
fn a_cgroup_that_is_made_while_scans_hang_still_counts_from_its_start() {
    let (tree, kernel) = hooked(&[], part_time());
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, ALL));
    rig.round();
    tree.cgroup("a", &[]);
    rig.world.scans_hang = true;
    let made = kernel.now();
    rig.rounds(7);
    rig.world.scans_hang = false;
    let scrape = rig.round();
    let whole = 1e5 * (kernel.now() - made).as_secs_f64();
    assert_near(of(&scrape, "a", "done_total").unwrap(), whole, 1e-6);
    assert_near(of(&scrape, "a", "rate").unwrap(), 1e5, 1e-6);
}

#[test]
fn a_full_map_costs_those_without_a_row_one_round_and_then_grows() {
    let (tree, kernel) = hooked(&[], part_time());
    for name in ["a", "z"] {
        tree.charge_cgroup(name, 0.0, 0.0);
    }
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "cgroups = ['/a', '/z']\nmax = 2"));
    rig.round();
    for index in 0..2100 {
        tree.cgroup(&format!("flood/{index}"), &[]);
    }
    let mut rates = |used| {
        for name in ["a", "z"] {
            tree.charge_cgroup(name, used, 0.0);
        }
        let scrape = rig.round();
        assert_eq!(scrape.values("hwperf_bpf_overflows_total"), [1.0]);
        ["a", "z"].map(|name| of(&scrape, name, "rate"))
    };
    assert_eq!(rates(0.5), [Some(1e5), None]);
    assert_eq!(rates(1.0), [Some(1e5); 2]);
}

#[test]
fn a_pinned_job_loses_no_count_at_its_start_or_when_a_neighbour_arrives() {
    // On CPU 0 the job does all that the CPU counts: 1000 a second.
    let kernel = kernel(
        |name, cpu, time| if name == "job_1" && cpu == Cpu(0) { time / 1000.0 } else { 0.0 },
    );
    let (tree, kernel) = hooked(&[], kernel);
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "slurm = true"));
    rig.round();
    let mut round = |method: &str, total: f64| {
        let (scrape, job) = (rig.round(), ("slurm_job_id", "1"));
        assert_eq!(scrape.find("hwperf_job_info", &[job, ("method", method)]), Some(1.0));
        assert_near(scrape.get("hwperf_job_done_total", &[job]), total, 1e-6);
    };
    tree.pin_cgroup(&format!("{JOBS}/job_1"), "0");
    round("cpuset", 5000.0);
    round("cpuset", 10_000.0);
    tree.pin_cgroup(&format!("{JOBS}/job_2"), "0");
    round("bpf", 15_000.0);
    tree.remove_cgroup(&format!("{JOBS}/job_2"));
    round("cpuset", 20_000.0);
    round("cpuset", 25_000.0);
}

#[test]
fn a_light_workload_that_is_never_seen_to_run_is_absent_and_not_zero() {
    let (tree, kernel) = hooked(&[], part_time());
    tree.charge_cgroup("idle", 1.0, 0.0);
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, ALL));
    let totals = [1.0, 1.004, 1.008, 1.008].map(|used| {
        tree.charge_cgroup("idle", used, 0.0);
        of(&rig.round(), "idle", "done_total")
    });
    assert_eq!(totals, [Some(0.0), Some(0.0), None, None]);
}

#[test]
fn an_ended_container_has_no_total_if_it_was_uncounted_or_has_a_namesake() {
    const CONTAINERS: &str = "kubernetes = true\ncontainers = true";
    let path = format!("kubepods/poda/{}", "1".repeat(64));
    for (max, is_made_again, series) in [(9, false, 1), (1, false, 0), (9, true, 1)] {
        let (tree, kernel) = hooked(&[&path], part_time());
        let config = config("", WORK, &format!("{CONTAINERS}\nmax = {max}"));
        let mut rig = Rig::start(&tree, &kernel, &config);
        rig.round();
        // Moved and not removed, so that the next one cannot get its inode.
        std::fs::rename(tree.path(&format!("sys/fs/cgroup/{path}")), tree.path("gone")).unwrap();
        if is_made_again {
            tree.cgroup(&path, &[]);
        }
        let snapshot = rig.finish_round();
        let mut families = snapshot.families.iter();
        let totals = families.find(|it| it.metadata.base_name == "hwperf_container_done");
        assert_eq!(totals.unwrap().series().count(), series, "{max} {is_made_again}");
    }
}

#[test]
fn a_pinned_job_does_not_get_the_counts_of_a_neighbour_that_no_scan_found_running() {
    let (tree, kernel) = hooked(&[], kernel(|_, _, _| 0.0));
    tree.pin_cgroup(&format!("{JOBS}/job_1"), "0");
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "slurm = true"));
    let total = |scrape: Metrics| scrape.get("hwperf_job_done_total", &[("slurm_job_id", "1")]);
    let before = total(rig.round());
    rig.world.amend = |scan| {
        let scan = scan.as_mut().unwrap();
        let mut neighbour = (*scan.found[0]).clone();
        (neighbour.id.0, Arc::make_mut(&mut neighbour.labels)[0].1, neighbour.cgroup_id) =
            (2, "2".into(), None);
        scan.ended.push(neighbour.into());
    };
    assert_eq!(total(rig.round()), before);
}

#[test]
fn a_job_that_lives_within_a_pause_has_no_counts() {
    let (tree, kernel) = hooked(&[JOBS], kernel(|_, _, _| 0.0));
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "slurm = true"));
    rig.round();
    rig.pause();
    tree.pin_cgroup(&format!("{JOBS}/job_1"), "0");
    rig.rounds(2);
    tree.remove_cgroup(&format!("{JOBS}/job_1"));
    rig.resume();
    for scrape in [rig.round(), rig.round()] {
        assert_eq!(scrape.values("hwperf_job_done_total"), [0.0; 0]);
    }
}

#[test]
fn a_pinned_jobs_total_has_its_own_work_alone_whatever_the_method_of_a_round() {
    // The job does 400 of the 1000 that CPU 0 counts in a second.
    let kernel = kernel(
        |name, cpu, time| if name == "job_1" && cpu == Cpu(0) { time / 2500.0 } else { 0.0 },
    );
    let (tree, kernel) = hooked(&[], kernel);
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "slurm = true"));
    rig.round();
    tree.pin_cgroup(&format!("{JOBS}/job_1"), "0");
    let (scrape, job) = (rig.rounds(3), ("slurm_job_id", "1"));
    assert_eq!(scrape.find("hwperf_job_info", &[job, ("method", "cpuset")]), Some(1.0));
    assert_near(scrape.get("hwperf_job_done_total", &[job]), 6000.0, 1e-6);
}

#[test]
fn a_job_whose_end_only_a_late_scan_saw_keeps_its_totals() {
    let (tree, kernel) = hooked(&[&format!("{JOBS}/job_1")], part_time());
    let mut rig = Rig::start(&tree, &kernel, &config("", WORK, "slurm = true"));
    rig.round();
    tree.remove_cgroup(&format!("{JOBS}/job_1"));
    rig.world.scans_hang = true;
    rig.round();
    rig.world.scans_hang = false;
    let scrape = rig.round();
    assert_eq!(scrape.values("hwperf_job_info"), [0.0; 0]);
    assert_eq!(scrape.values("hwperf_job_done_total").len(), 1);
}
