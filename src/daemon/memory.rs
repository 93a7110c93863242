//! Estimates what a config takes in memory, so that a reload cannot get the process killed.
//!
//! The sizes are measured and rounded up. They include what the allocator keeps of freed memory.

use crate::host::MemoryLimit;
use crate::model::Labels;
use crate::plan::{Plan, PlannedFamily};

const MIB: u64 = 1 << 20;
/// With a small config: stacks, connections, tables and the log.
const BASE: usize = 16 << 20;
/// For each event and metric, whatever its scopes.
const PER_DEFINITION: usize = 2048;
const PER_FAMILY: usize = 768;
/// For each value that is worked out, published or not: its column, its total and two snapshots.
const PER_VALUE: usize = 40;
/// For each counter on each CPU.
const PER_SLOT: usize = 256;
/// A plan cannot know its workloads, nor the length of their labels.
const WORKLOADS: usize = 128;
const WORKLOAD_LABELS: usize = 160;
/// What a sample has beside its name and labels: a suffix, signs and the value.
const SAMPLE: usize = 30;
/// What `# HELP` and `# TYPE` have beside the name and the help.
const HEADER: usize = 40;
/// What a line of line protocol has beside its name: the host, the type, the value and the time.
const POINT: usize = 110;
/// For each value of a push: its sums, and its place in the page.
const PER_PUSHED_VALUE: usize = 160;
/// For each byte of a config, to parse it and plan for it.
const PER_CONFIG_BYTE: u64 = 40;
/// `BASE` has this to spare, so the way back to a small config is always open.
const SMALL_READ: u64 = 8 * MIB;

/// The process's peak in bytes, when every format is scraped.
pub fn estimate(plan: &Plan) -> u64 {
    let workloads = plan.budget.workloads.min(WORKLOADS);
    let formulas = plan.programs.iter().map(|program| program.formulas.len()).max().unwrap_or(0);
    let mut bytes = BASE + (formulas + plan.counters.len()) * PER_DEFINITION;
    bytes += plan.slots() * PER_SLOT;
    for program in &plan.programs {
        let rows = if program.scope.is_workload() { workloads } else { program.rows.len() };
        bytes += rows * (program.inputs.len() + program.formulas.len()) * PER_VALUE;
    }
    let (mut text, mut line_protocol) = (0, 0);
    for PlannedFamily { metadata, rows, series, .. } in &plan.families {
        let name = metadata.base_name.len();
        bytes += PER_FAMILY + 2 * name + metadata.help.len();
        let header = HEADER + 2 * name + metadata.help.len();
        // Both text formats keep it between scrapes, in buffers that grow by doubling.
        bytes += 4 * (header + name);
        text += header;
        if metadata.hardware_scope().is_some() {
            text += series * (name + rows.last().map_or(0, written_length) + SAMPLE);
            line_protocol += series * metadata.types().len() * (name + POINT);
        } else {
            text += workloads * (name + WORKLOAD_LABELS + SAMPLE);
            line_protocol += workloads * (name + WORKLOAD_LABELS + POINT);
        }
    }
    if let Some(push) = &plan.push {
        let (mut points, mut tags) = (0, push.hostname.as_ref().map_or(0, String::len));
        for PlannedFamily { metadata, series, .. } in &plan.families {
            points += if metadata.hardware_scope().is_some() { *series } else { workloads };
        }
        for (key, value) in &push.tags {
            tags += key.len() + value.len() + 2;
        }
        line_protocol += points * tags;
        bytes += points * PER_PUSHED_VALUE + line_protocol;
        bytes += push.max_buffer_bytes.min(usize::MAX / 2);
    }
    // Three bodies are cached. One more is for a buffer that grows, for gzip and for a slow reader.
    (bytes + 2 * text + line_protocol + text.max(line_protocol)) as u64
}

fn written_length(labels: &Labels) -> usize {
    labels.iter().map(|(name, value)| format!("{name}=\"{value}\",").len()).sum()
}

/// Whether a plan with this estimate fits.
pub fn check_plan(needed: u64, limit: Option<MemoryLimit>) -> Result<(), String> {
    match limit {
        Some(MemoryLimit { bytes, name, .. }) if needed > bytes => Err(format!(
            "this config and its scrapes may take {} MiB of memory, and {name} allows {} MiB; \
             raise the limit, or use fewer metrics or coarser `scopes`",
            needed.div_ceil(MIB),
            bytes / MIB
        )),
        _ => Ok(()),
    }
}

/// Whether a config can be read at all beside the running plan, whose estimate is `running`.
pub fn check_read(config: &str, running: u64, limit: Option<MemoryLimit>) -> Result<(), String> {
    let Some(MemoryLimit { bytes, name, used_bytes }) = limit else { return Ok(()) };
    let needed = config.len() as u64 * PER_CONFIG_BYTE;
    let free = bytes.saturating_sub(used_bytes.max(running));
    if needed <= free.max(SMALL_READ) {
        return Ok(());
    }
    Err(format!(
        "reading this config may take {} MiB of memory, and {name} leaves {} MiB beside the \
         running one; raise the limit, or restart",
        needed.div_ceil(MIB),
        free / MIB
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_needs_room_beside_the_running_plan_and_a_small_one_never_does() {
        let read = |bytes, running, used| {
            let limit = MemoryLimit { bytes: 100 * MIB, name: "the limit", used_bytes: used * MIB };
            check_read(&" ".repeat(bytes), running * MIB, Some(limit))
        };
        assert_eq!(read(1 << 20, 60, 10), Ok(()));
        for refusal in [read(1 << 20, 61, 10), read(1 << 20, 10, 61)] {
            assert!(refusal.unwrap_err().contains("40 MiB of memory, and the limit leaves 39 MiB"));
        }
        assert_eq!(read(200 << 10, 300, 99), Ok(()));
    }
}
