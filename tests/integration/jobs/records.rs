//! What a record holds, on the scripted kernel. The first round lasts 1 s, and the others 5 s.

use hwperf_exporter::testing::assert_near;
use hwperf_exporter::testing::internals::model::limits::{JOB_RECORDS, RECORD_METRICS};
use hwperf_exporter::testing::internals::output::Format;
use hwperf_exporter::testing::internals::source::perf::Errno;
use hwperf_exporter::testing::rig::Rig;
use hwperf_exporter::testing::scripted::Kernel;

use super::*;

fn config(ratio: &str) -> String {
    format!(
        "presets = []
        [[eventset]]
        name = 'work'
        events = {{ done = 'r1', spent = 'r2' }}
        metric = [
            {{ name = 'done', formula = 'done', kind = 'counter' }},
            {{ name = 'rate', formula = 'done / time' }},
            {{ name = 'ratio', formula = '{ratio}' }},
            {{ name = 'width', formula = 'num_hwthreads == 2 ? 2 : 0' }},
        ]
        [workloads]
        slurm = true
        keep_ended_jobs = '10s'"
    )
}

/// Each CPU does 100 a second until the sixth second, and 400 from then on. It spends 200.
fn kernel() -> Kernel {
    Kernel::new(|event, _, time| match event.config[0] {
        1 => 100.0 * time + 300.0 * (time - 6.0).max(0.0),
        _ => 200.0 * time,
    })
}

fn start(tree: &Tree, kernel: &Kernel) -> Rig {
    Rig::start(tree, kernel, &config("done / spent"))
}

fn rounds(rig: &mut Rig, count: usize) -> Snapshot {
    (0..count).map(|_| rig.finish_round()).last().unwrap()
}

#[track_caller]
fn assert_values(record: &JobRecord, expected: &[(&str, f64)]) {
    for (name, expected) in expected {
        let value = record.values.get(name).or(record.totals.get(name));
        assert_near(value.unwrap_or_else(|| panic!("no {name} in {record:?}")), *expected, 2e-3);
    }
}

#[test]
fn a_gauge_is_its_formula_on_the_summed_counts() {
    let tree = server_with(&[("1", "0,4")]);
    let mut rig = Rig::start(&tree, &kernel(), &config("spent / done"));
    let snapshot = rounds(&mut rig, 3);
    let expected = [
        ("done_total", 5200.0),
        ("rate", 5200.0 / 11.0),
        ("ratio", 4400.0 / 5200.0),
        ("width", 2.0),
        ("measured_seconds_total", 11.0),
    ];
    assert_values(record(&snapshot, "1"), &expected);
    assert!(!record(&snapshot, "1").has_ended);
}

#[test]
fn rounds_without_counts_lower_no_rate() {
    let (tree, kernel) = (server_with(&[("1", "0,4")]), Kernel::steady(|_, _| 100.0));
    let mut rig = start(&tree, &kernel);
    rounds(&mut rig, 2);
    kernel.fail_reads(|_, _| Some(Errno::IO));
    assert_values(record(&rounds(&mut rig, 2), "1"), &[("rate", 200.0), ("done_total", 1200.0)]);
    kernel.fail_reads(|_, _| None);
    assert_values(record(&rounds(&mut rig, 4), "1"), &[("rate", 200.0), ("ratio", 1.0)]);
    rig.pause();
    assert_values(record(&rounds(&mut rig, 3), "1"), &[("rate", 200.0), ("ratio", 1.0)]);
    rig.resume();
    assert_values(record(&rounds(&mut rig, 2), "1"), &[("rate", 200.0), ("ratio", 1.0)]);
}

#[test]
fn a_ratios_operands_cover_the_same_rounds() {
    let (tree, kernel) = (server_with(&[("1", "0,4")]), kernel());
    kernel.refuse(|event, _| (event.config[0] == 2).then_some(Errno::INVAL));
    let mut rig = start(&tree, &kernel);
    assert_eq!(record(&rounds(&mut rig, 2), "1").values.get("ratio"), None);
    kernel.refuse(|_, _| None);
    rig.replan(&tree, &config("done / spent"));
    let snapshot = rounds(&mut rig, 3);
    let job = record(&snapshot, "1");
    let seconds = job.totals.get("measured_seconds_total").unwrap();
    assert_values(job, &[("ratio", 2.0), ("rate", (1200.0 + 800.0 * (seconds - 6.0)) / seconds)]);
}

#[test]
fn a_reload_starts_only_the_gauges_anew_that_it_redefines() {
    let tree = server_with(&[("1", "0,4")]);
    let mut rig = start(&tree, &kernel());
    rounds(&mut rig, 2);
    rig.replan(&tree, &config("spent / done"));
    let snapshot = rounds(&mut rig, 1);
    assert_values(record(&snapshot, "1"), &[("rate", 5200.0 / 11.0), ("ratio", 0.5)]);

    rig.replan(&tree, "presets = []");
    assert!(rounds(&mut rig, 2).jobs.is_empty());
    assert!(rig.log().iter().all(|line| !line.contains("has ended")));
}

#[test]
fn efficiencies_and_labels_come_from_the_jobs_facts() {
    let tree = server_with(&[("1", "0,4")]);
    tree.charge_cgroup(&job_path("1"), 3.0, 0.0);
    let mut rig = start(&tree, &kernel());
    rig.world.amend = |scan| {
        amend_facts(scan, |_, facts| {
            facts.labels = Some(vec![("uid", "1001".into()), ("account", "physics".into())]);
            facts.allocated = Some(Duration::from_secs(12));
            (facts.memory_peak_bytes, facts.memory_limit_bytes) = (Some(300), Some(400));
        });
    };
    let snapshot = rig.finish_round();
    let job = record(&snapshot, "1");
    assert_values(job, &[("cpu_efficiency_ratio", 0.25), ("memory_efficiency_ratio", 0.75)]);
    assert_eq!(job.labels, [("account", "physics".into())]);
}

#[test]
fn a_record_has_every_counter_that_a_scrape_has() {
    let tree = server_with(&[("1", "0,4")]);
    tree.charge_cgroup(&job_path("1"), 3.0, 1.0);
    let mut rig = start(&tree, &kernel());
    let snapshot = rounds(&mut rig, 2);
    let mut scraped = Vec::new();
    for (series, value) in rig.scrape(snapshot.clone()).0 {
        let name = series.split('{').next().unwrap();
        if let Some(name) = name.strip_prefix("hwperf_job_").filter(|it| it.ends_with("_total")) {
            scraped.push((name.to_owned(), value));
        }
    }
    let totals = record(&snapshot, "1").totals.iter().map(|(name, it)| (name.to_owned(), it));
    assert_eq!(totals.collect::<Vec<_>>(), scraped);
}

#[test]
fn an_end_is_logged_once_and_the_record_outlasts_the_series() {
    let tree = server_with(&[("1", "0,4")]);
    let mut rig = start(&tree, &kernel());
    rounds(&mut rig, 2);
    end_job(&tree, "1");
    let at_the_end = record(&rig.finish_round(), "1").clone();
    assert!(at_the_end.has_ended);
    // Each of these derives the same workloads again.
    rig.pause();
    rig.resume();
    rig.replan(&tree, &config("spent / done"));
    let later = rounds(&mut rig, 6);
    assert_eq!(later.jobs, [Arc::new(at_the_end)]);
    assert_eq!(rig.scrape(later).values("hwperf_job_done_total"), [0.0; 0]);
    let log = rig.log();
    let ends: Vec<&str> =
        log.iter().filter_map(|it| it.strip_prefix("job 1 has ended: ")).collect();
    assert_eq!(ends.len(), 1, "{log:?}");
    let logged: serde_json::Value = serde_json::from_str(ends[0]).unwrap();
    assert!(logged["totals"]["done_total"].as_f64().unwrap() >= 1200.0);
}

#[test]
fn a_job_that_ends_during_a_pause_gets_its_record() {
    let tree = server_with(&[("1", "0,4")]);
    let mut rig = start(&tree, &kernel());
    rounds(&mut rig, 2);
    rig.pause();
    end_job(&tree, "1");
    let snapshot = rig.finish_round();
    assert!(record(&snapshot, "1").has_ended);
    assert_values(record(&snapshot, "1"), &[("done_total", 1200.0), ("rate", 200.0)]);
}

#[test]
fn a_requeued_job_is_a_new_one() {
    let tree = server_with(&[("1", "0,4")]);
    tree.charge_cgroup(&job_path("1"), 9.0, 0.0);
    let mut rig = start(&tree, &kernel());
    rounds(&mut rig, 2);
    end_job(&tree, "1");
    tree.pin_cgroup(&job_path("1"), "1");
    tree.charge_cgroup(&job_path("1"), 2.0, 0.0);
    let snapshot = rounds(&mut rig, 3);
    let [first, second] = &snapshot.jobs[..] else { panic!("{:?}", snapshot.jobs) };
    assert_eq!((first.has_ended, second.has_ended), (true, false));
    assert_values(first, &[("cpu_seconds_total", 9.0), ("width", 2.0)]);
    assert_values(second, &[("cpu_seconds_total", 2.0), ("rate", 400.0)]);
}

#[test]
fn the_oldest_records_make_room() {
    let tree = server_with(&[("1", "0")]);
    let config = "presets = []\n[workloads]\nslurm = true";
    let mut rig = Rig::start(&tree, &kernel(), config);
    rig.finish_round();
    end_job(&tree, "1");
    let others: Vec<String> =
        (0..JOB_RECORDS).map(|number| job_path(&(number + 2).to_string())).collect();
    others.iter().for_each(|path| tree.cgroup(path, &[]));
    assert!(record(&rig.finish_round(), "1").has_ended);
    others.iter().for_each(|path| tree.remove_cgroup(path));
    let all = rig.finish_round().jobs;
    assert_eq!(all.len(), JOB_RECORDS);
    assert!(all.iter().all(|record| record.has_ended && record.id != "1"));
}

#[test]
fn a_short_jobs_rate_is_over_its_own_time() {
    let tree = server_with(&[]);
    let kernel = Kernel::new(|_, _, time| 100.0 * (time - 2.0).clamp(0.0, 2.0));
    let mut rig = start(&tree, &kernel);
    rig.finish_round();
    rig.world.amend = add_short_job;
    let snapshot = rig.finish_round();
    assert!(record(&snapshot, "9").has_ended);
    let expected = [("done_total", 800.0), ("rate", 400.0), ("measured_seconds_total", 2.0)];
    assert_values(record(&snapshot, "9"), &expected);
}

#[test]
fn of_two_runs_that_end_in_one_round_the_later_is_the_latest() {
    let tree = server_with(&[]);
    let mut rig = start(&tree, &kernel());
    rig.world.amend = |scan| {
        for run in [1, 2] {
            let mut job = workload(900 + run, Scope::Job, &job_path("9"), ("slurm_job_id", "9"));
            job.times.used = Some(Duration::from_secs(run));
            scan.as_mut().unwrap().ended.push(Arc::new(job));
        }
    };
    let snapshot = rig.finish_round();
    assert_eq!(snapshot.jobs.len(), 2);
    assert_values(record(&snapshot, "9"), &[("cpu_seconds_total", 2.0)]);
}

#[test]
fn the_log_says_when_a_record_has_no_room_for_all_gauges() {
    let tree = server_with(&[("1", "0-1")]);
    for (further, is_logged) in [(RECORD_METRICS - 3, false), (RECORD_METRICS, true)] {
        let gauge = |index| format!("\n[[metric]]\nname = 'm{index}'\nformula = 'rate * {index}'");
        let config = config("done / spent") + &(0..further).map(gauge).collect::<String>();
        let mut rig = Rig::start(&tree, &kernel(), &config);
        rounds(&mut rig, 2);
        assert_eq!(rig.log().concat().contains("left out of the jobs' records"), is_logged);
    }
}

#[test]
fn a_label_that_influxdb_would_refuse_is_pushed_under_another_key() {
    let tree = server_with(&[("1", "0-1")]);
    tree.write("labels/1", "time=01:00:00\nqos=long");
    let config = format!("{}\njob_labels = {:?}", config("done / spent"), tree.path("labels"));
    let mut rig = Rig::start(&tree, &kernel(), &config);
    let snapshot = rounds(&mut rig, 2);
    let text = rig.page(snapshot).encode(Format::LineProtocol);
    assert!(text.contains(",slurm_job_id=1,time_exact=01:00:00,qos=long "), "{text}");
}
