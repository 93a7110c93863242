//! Findings about what this process may do. Pure.

use std::io;

use super::{Facts, Finding, OpenAttempt};
use crate::source::perf::Errno;

/// More than the exporter keeps back from its counters for connections and files.
const SPARE_DESCRIPTORS: usize = 1024;
const LOWER_PARANOID: &str = "sudo sysctl kernel.perf_event_paranoid=2";

pub(super) fn findings(facts: &Facts) -> Vec<Finding> {
    let errno = match facts.probe {
        OpenAttempt::Opened => {
            let opened = Finding::ok("permission", "counters open system-wide");
            return [opened].into_iter().chain(only_for_root(facts)).collect();
        }
        OpenAttempt::Killed => return with_privilege(seccomp_kills(), facts),
        OpenAttempt::Refused(errno) => errno,
    };
    let cause = io::Error::from(errno);
    match errno {
        Errno::PERM | Errno::NOSYS if facts.privilege.seccomp => {
            with_privilege(seccomp_refuses(), facts)
        }
        Errno::ACCESS | Errno::PERM => match missing_privilege(facts) {
            findings if findings.is_empty() => vec![Finding::problem(
                "security module",
                format!(
                    "perf_event_open fails with {cause} although this process has the privilege; \
                     SELinux, AppArmor or a sandbox refuses it, and the audit log names the rule"
                ),
                "sudo journalctl --boot --grep 'denied|DENIED'",
            )],
            findings => findings,
        },
        _ => vec![Finding::problem(
            "kernel",
            format!(
                "perf_event_open fails with {cause}; it takes a kernel with CONFIG_PERF_EVENTS, \
                 and no sandbox such as gVisor in between"
            ),
            "grep CONFIG_PERF_EVENTS= /boot/config-$(uname -r)",
        )],
    }
}

fn level_that_refuses_perfmon(facts: &Facts) -> Option<i32> {
    facts.paranoid.filter(|level| *level > 2)
}

/// `sudo doctor` is often run for a service that is not root.
fn only_for_root(facts: &Facts) -> Option<Finding> {
    let level = level_that_refuses_perfmon(facts).filter(|_| facts.privilege.sys_admin)?;
    let text = format!(
        "it is {level}, at which Debian's and Ubuntu's kernels let only root count; a service \
         with CAP_PERFMON, such as the packages', would be refused"
    );
    Some(Finding::warning("perf_event_paranoid", text, LOWER_PARANOID))
}

/// A filter answers before the kernel looks at privilege, so that may be lacking too.
fn with_privilege(filter: Finding, facts: &Facts) -> Vec<Finding> {
    [filter].into_iter().chain(missing_privilege(facts)).collect()
}

fn seccomp_refuses() -> Finding {
    Finding::problem(
        "seccomp",
        "a filter refuses perf_event_open; the default profiles of Docker and containerd allow it \
         with PERFMON, podman needs a profile of your own, and a systemd unit needs \
         SystemCallFilter=perf_event_open",
        "docker run --cap-add PERFMON ...",
    )
}

fn seccomp_kills() -> Finding {
    Finding::problem(
        "seccomp",
        "a filter kills whatever calls perf_event_open, as systemd's do; \
         add SystemCallFilter=perf_event_open to the unit",
        "sudo systemctl edit hwperf-exporter",
    )
}

fn missing_privilege(facts: &Facts) -> Vec<Finding> {
    let privilege = &facts.privilege;
    if facts.paranoid.is_some_and(|level| level <= 0) {
        return Vec::new();
    }
    if privilege.user_namespace {
        return vec![Finding::problem(
            "capability",
            "this process is in a user namespace, as in a rootless container, and capabilities \
             held there do not count; start it from the host's own namespace",
            "sudo docker run --userns host --cap-add PERFMON ...",
        )];
    }
    if privilege.sys_admin {
        return Vec::new();
    }
    if facts.predates_perfmon {
        return vec![Finding::problem(
            "perf_event_paranoid",
            "this kernel is older than CAP_PERFMON; run as root, or let every user count",
            "sudo sysctl kernel.perf_event_paranoid=0",
        )];
    }
    let paranoid = level_that_refuses_perfmon(facts).map(|level| {
        Finding::problem(
            "perf_event_paranoid",
            format!(
                "it is {level}, at which Debian's and Ubuntu's kernels refuse even CAP_PERFMON; \
                 lower it, and keep the setting in /etc/sysctl.d"
            ),
            LOWER_PARANOID,
        )
    });
    paranoid.into_iter().chain((!privilege.perfmon).then(|| capability(facts))).collect()
}

fn capability(facts: &Facts) -> Finding {
    const LACKS: &str = "this process lacks CAP_PERFMON";
    let program = shell_word(&facts.program);
    let (text, command) = if facts.privilege.perfmon_withheld {
        let text = format!(
            "{LACKS}, and its container or unit withholds it; add PERFMON to a pod's \
             securityContext.capabilities, or CAP_PERFMON to a unit's CapabilityBoundingSet"
        );
        (text, "docker run --cap-add PERFMON ...".to_owned())
    } else if facts.privilege.no_new_privileges {
        let text = format!(
            "{LACKS}, and no-new-privileges is set; in a container the binary needs \
             `setcap cap_perfmon=p`, and in a unit the capability must be ambient"
        );
        (
            text,
            format!(
                "sudo systemd-run -p DynamicUser=yes -p AmbientCapabilities=CAP_PERFMON {program}"
            ),
        )
    } else {
        (LACKS.to_owned(), format!("sudo setcap cap_perfmon=p {program}"))
    };
    Finding::problem("capability", text, command)
}

pub(super) fn descriptors(facts: &Facts) -> Finding {
    let for_workloads = facts.workloads.as_ref().map_or(0, |workloads| workloads.descriptors);
    let (needed, allowed) = (facts.descriptors_needed + for_workloads, facts.descriptors_allowed);
    let mut text = format!("the counters need {needed}");
    if for_workloads > 0 {
        text += &format!(", of which {for_workloads} are for the workloads that there are now");
    }
    let Some(limit) = facts.descriptor_limit else {
        return Finding::ok("descriptors", format!("{text}, without a limit"));
    };
    text += &format!(", and the limit of {limit} leaves them {allowed}");
    if needed <= allowed {
        return Finding::ok("descriptors", text);
    }
    let enough = (needed + SPARE_DESCRIPTORS).next_power_of_two();
    Finding::problem(
        "descriptors",
        format!("{text}; raise it, in a systemd unit with LimitNOFILE={enough}, or for this shell"),
        format!("sudo prlimit --pid $$ --nofile={enough}"),
    )
}

pub(super) fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}
