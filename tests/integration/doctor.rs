//! `doctor`: each finding from made-up facts, and those that a test can bring about for real.

use std::os::unix::process::CommandExt;
use std::process::Command;

use hwperf_exporter::testing::internals::cli::doctor::{
    Facts, Finding, OpenAttempt, PmuTest, Verdict, diagnose,
};
use hwperf_exporter::testing::internals::host::CpuModel;
use hwperf_exporter::testing::internals::source::perf::Errno;
use hwperf_exporter::testing::tree::Tree;

use crate::support::binary::{BINARY, Finished, as_nobody, exporter, public_copy, run};
use crate::support::needs;

/// What is not ok on a healthy Intel server after `change`.
fn amiss(change: impl FnOnce(&mut Facts)) -> Vec<Finding> {
    let vendor_id = Some("GenuineIntel".to_owned());
    let mut facts = Facts {
        program: "/opt/my tools/exporter".to_owned(),
        model: CpuModel { vendor_id, family: Some(6), ..CpuModel::default() },
        core_pmus: vec!["cpu".to_owned()],
        other_pmus: vec!["uncore_imc".to_owned(), "power".to_owned()],
        paranoid: Some(2),
        descriptors_needed: 768,
        descriptors_allowed: 768,
        descriptor_limit: Some(1024),
        ..Facts::default()
    };
    change(&mut facts);
    diagnose(&facts).into_iter().filter(|finding| finding.verdict != Verdict::Ok).collect()
}

/// The findings are exactly these, each given by its verdict and a part of its command.
#[track_caller]
fn expect(expected: &[(Verdict, &str)], change: impl FnOnce(&mut Facts)) {
    let found = amiss(change);
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (finding, (verdict, command)) in found.iter().zip(expected) {
        assert_eq!(finding.verdict, *verdict, "{finding:#?}");
        assert!(finding.command.as_ref().unwrap().contains(command), "{finding:#?}");
    }
}

const SETCAP: (Verdict, &str) = (Verdict::Problem, "setcap cap_perfmon=p '/opt/my tools/exporter'");
const SYSCTL: (Verdict, &str) = (Verdict::Problem, "sysctl kernel.perf_event_paranoid=2");

#[test]
fn the_causes_of_a_denial_are_told_apart() {
    let denied = |expected: &[(Verdict, &str)], change: &dyn Fn(&mut Facts)| {
        expect(expected, |facts| {
            facts.probe = OpenAttempt::Refused(Errno::ACCESS);
            change(facts);
        });
    };
    let problem = |command| [(Verdict::Problem, command)];
    denied(&[SETCAP], &|_| {});
    // A filter that lets the call through is not the cause.
    denied(&[SETCAP], &|facts| facts.privilege.seccomp = true);
    for level in [3, 4] {
        denied(&[SYSCTL, SETCAP], &|facts| facts.paranoid = Some(level));
        denied(&[SYSCTL], &|f| (f.paranoid, f.privilege.perfmon) = (Some(level), true));
    }
    denied(&problem("--cap-add PERFMON"), &|facts| facts.privilege.perfmon_withheld = true);
    denied(&problem("AmbientCapabilities"), &|facts| facts.privilege.no_new_privileges = true);
    denied(&problem("paranoid=0"), &|facts| facts.predates_perfmon = true);
    denied(&problem("--userns host"), &|facts| facts.privilege.user_namespace = true);
    denied(&problem("journalctl"), &|facts| facts.privilege.sys_admin = true);
    denied(&problem("CONFIG_PERF_EVENTS"), &|facts| {
        facts.probe = OpenAttempt::Refused(Errno::NOSYS)
    });
    denied(&[(Verdict::Problem, "docker run"), SETCAP], &|facts| {
        (facts.probe, facts.privilege.seccomp) = (OpenAttempt::Refused(Errno::PERM), true);
    });
}

#[test]
fn a_setting_that_stops_nothing_is_no_finding() {
    expect(&[], |_| {});
    expect(&[], |facts| (facts.paranoid, facts.privilege.seccomp) = (Some(4), true));
    let as_root =
        |level| move |f: &mut Facts| (f.paranoid, f.privilege.sys_admin) = (Some(level), true);
    expect(&[(Verdict::Warning, SYSCTL.1)], as_root(3));
    expect(&[], as_root(2));
    expect(&[], |facts| (facts.model.is_virtual, facts.other_pmus) = (true, Vec::new()));
}

#[test]
fn a_guest_with_a_pmu_is_told_of_the_hypervisors_filter() {
    let is_told = |is_virtual| {
        let model = CpuModel { is_virtual, ..CpuModel::default() };
        let facts = Facts { model, core_pmus: vec!["cpu".to_owned()], ..Facts::default() };
        diagnose(&facts).iter().any(|finding| finding.text.contains("may filter its events"))
    };
    assert_eq!([is_told(true), is_told(false)], [true, false]);
}

#[test]
fn missing_hardware_is_told_from_a_missing_driver() {
    use Verdict::{Problem, Warning};
    expect(&[(Warning, "pmu.state=on")], |f| (f.model.is_virtual, f.core_pmus) = (true, vec![]));
    expect(&[(Warning, "dmesg")], |facts| facts.core_pmus.clear());
    expect(&[(Warning, "nmi_watchdog=0")], |facts| facts.nmi_watchdog = true);
    expect(&[(Problem, "modprobe intel_uncore"), (Problem, "modprobe rapl")], |facts| {
        facts.other_pmus.clear();
    });
    expect(&[(Problem, "modprobe amd_uncore")], |facts| {
        facts.model.vendor_id = Some("AuthenticAMD".to_owned());
    });
    expect(&[(Warning, "dmesg")], |facts| {
        facts.other_pmus.remove(0);
        facts.modules.push("intel_uncore".to_owned());
    });
    expect(&[(Warning, "dmesg")], |facts| {
        let (pmu, event) = ("cpu".to_owned(), "cycles".to_owned());
        facts.trials.push(PmuTest { pmu, event, refusal: Some(Errno::NOENT) });
    });
    expect(&[(Problem, "--nofile=2048")], |facts| facts.descriptors_needed += 1);
}

#[test]
fn energy_on_granite_rapids_and_sierra_forest_has_a_driver_of_its_own() {
    for model in [0xad, 0xaf] {
        let without_energy = |module: &str| {
            let mut found = amiss(|facts| {
                facts.model.model = Some(model);
                facts.other_pmus.retain(|pmu| pmu != "power");
                facts.modules.push(module.to_owned());
            });
            assert!(found.len() == 1 && found[0].text.contains("Linux 6.10"), "{found:#?}");
            found.remove(0)
        };
        assert_eq!(without_energy("rapl").command.unwrap(), "sudo modprobe intel_rapl_tpmi");
        assert_eq!(without_energy("intel_rapl_tpmi").verdict, Verdict::Warning);
    }
}

#[track_caller]
fn assert_ends(finished: &Finished, code: i32, parts: &[&str]) {
    let Finished { stdout, stderr, .. } = finished;
    assert_eq!(finished.code, Some(code), "{stdout}{stderr}");
    parts.iter().for_each(|part| assert!(stdout.contains(part), "`{part}` is not in:\n{stdout}"));
}

/// `doctor` on a machine without PMUs, so that only permissions can be at fault.
fn on_bare_tree(command: &mut Command) -> Finished {
    run(command.arg("doctor").args(Tree::new(1, 1, 1).flags()))
}

#[test]
fn the_host_is_read_from_the_path_flags() {
    let Some(_) = needs::counting() else { return };
    let tree = Tree::new(1, 1, 1);
    tree.write(
        "proc/cpuinfo",
        "vendor_id: GenuineIntel\ncpu family: 6\nmodel: 85\nflags: fpu hypervisor",
    );
    tree.write("proc/sys/kernel/nmi_watchdog", "1");
    let doctor = || run(exporter(["doctor"]).args(tree.flags()));
    assert_ends(&doctor(), 0, &["ok       permission", "this virtual machine has none"]);
    tree.x86_model("GenuineIntel", 6, 0x55);
    tree.core_pmu("cpu", 4);
    tree.write("sys/module/rapl/refcnt", "0");
    let parts = ["nmi_watchdog=0\n", "$ sudo modprobe intel_uncore\n", "rapl is loaded", "on cpu"];
    assert_ends(&doctor(), 1, &parts);
}

#[test]
fn the_command_given_to_an_unprivileged_user_mends_it() {
    let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap_or_default();
    let usual = needs::or_skip(["1", "2"].iter().find(|l| **l == level.trim()), "paranoid 1 or 2");
    let tools = needs::program("setpriv").and(needs::program("setcap"));
    let Some(()) = usual.and(tools).and(needs::counting()).and(needs::root()) else { return };
    let (_folder, copy) = public_copy();
    let doctor = |flags: &[&str]| run(as_nobody(flags, &copy).arg("doctor"));
    let withheld = doctor(&["--bounding-set=-perfmon"]);
    assert_ends(&withheld, 1, &["withholds it", "--cap-add PERFMON"]);
    let remedy = format!("setcap cap_perfmon=p {}", copy.display());
    assert_ends(&doctor(&[]), 1, &[&format!("$ sudo {remedy}\n")]);
    assert!(Command::new("sh").args(["-c", &remedy]).status().unwrap().success());
    assert!(doctor(&[]).stdout.contains("ok       permission"));
}

#[test]
fn a_low_descriptor_limit_is_found_and_the_one_it_names_is_enough() {
    let Some(_) = needs::counting().and(needs::program("prlimit")) else { return };
    let with_limit = |limit: &str| on_bare_tree(Command::new("prlimit").args([limit, BINARY]));
    assert_ends(&with_limit("--nofile=17"), 1, &["limit of 17", "--nofile=2048\n"]);
    assert_ends(&with_limit("--nofile=2048"), 0, &["ok       descriptors"]);
}

/// The binary under a filter that answers `perf_event_open` with `action`.
#[expect(unsafe_code, reason = "a filter can only be set between fork and exec")]
fn filtered(action: u32) -> Command {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, libc::SYS_perf_event_open as u32),
        step(BPF_RET | BPF_K, 0, action),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let install = move || {
        rustix::thread::set_no_new_privs(true)?;
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        let mode = libc::c_ulong::from(libc::SECCOMP_MODE_FILTER);
        // SAFETY: `program` and its steps outlive the call, which copies them.
        match unsafe { libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program) } {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    let mut command = Command::new(BINARY);
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(install) };
    command
}

#[test]
fn a_seccomp_filter_is_found_whether_it_refuses_or_kills() {
    for errno in [libc::EPERM, libc::ENOSYS] {
        let finished = on_bare_tree(&mut filtered(libc::SECCOMP_RET_ERRNO | errno as u32));
        assert_ends(&finished, 1, &["problem  seccomp: a filter refuses"]);
    }
    let finished = on_bare_tree(&mut filtered(libc::SECCOMP_RET_KILL_PROCESS));
    assert_ends(&finished, 1, &["problem  seccomp: a filter kills"]);
    assert!(!on_bare_tree(&mut filtered(libc::SECCOMP_RET_ALLOW)).stdout.contains("seccomp:"));
}
