//! The hook's rows to each workload's counts and preemptions.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use typed_index_collections::TiVec;

use super::owners::{Owners, RowsByOwner};
use super::{Row, Rows};
use crate::model::{
    CounterId, Cpu, IdMap, IdSet, Method, Preemptions, Readings, Scope, TrackedWorkload,
    WorkloadCounts, WorkloadId, Workloads, coverage,
};
use crate::plan::{Counter, Plan};
use crate::source::Context;

/// In a round that lacks rows, a workload's have to cover this share of its CPU time.
const WHOLE: f64 = 0.995;
/// How many rows are kept for workloads that no scan has found yet.
const MOST_EARLIER_ROWS: usize = 8192;

/// One of the plan's counters in the hook's rows.
pub struct Column {
    pub counter: CounterId,
    pub position: usize,
    /// The position of its group's clock. `None` if the group counted all through the round.
    pub clock: Option<usize>,
    pub by_zone: Vec<Reliability>,
}

/// What the node's own reading of a counter says about one zone in one round.
#[derive(Clone, Copy, PartialEq)]
pub enum Reliability {
    Sound,
    Unsound,
    /// The zone's CPUs have another PMU.
    NotThere,
}

/// What one round's rows stand for.
pub struct Meaning<'a> {
    pub columns: &'a [Column],
    /// The first CPU of each.
    pub zones: &'a [Cpu],
    /// The round's length over the time for which the hook was there.
    pub skew: f64,
}

/// For each counter, the nanoseconds of a workload that no turn saw and its totals still lack.
pub type Owed = IdMap<WorkloadId, TiVec<CounterId, f64>>;

#[derive(Default)]
pub struct Attribution {
    /// The rows since the scan before the last. A workload that was made after its round's scan, or
    /// while scans failed, finds its beginning there.
    earlier: Vec<Rows>,
    /// The workloads of the last round.
    known: IdSet<WorkloadId>,
    /// The counts of earlier rounds, for their allocations.
    counts: IdMap<WorkloadId, Arc<WorkloadCounts>>,
}

impl Attribution {
    /// Returns a buffer for the next round's rows.
    pub fn add(
        &mut self,
        rows: Rows,
        Meaning { columns, zones, skew }: Meaning,
        owed: &mut Owed,
        Context { plan, workloads, .. }: Context,
        readings: &mut Readings,
    ) -> Rows {
        let owners = Owners::of(workloads);
        let mut by_owner = RowsByOwner::new(workloads.all.len());
        for row in rows.iter() {
            for owner in owners.holding(row.ancestors) {
                by_owner.add(owner, row);
            }
        }
        let (mut own, mut recent) = (Vec::new(), Vec::with_capacity(workloads.all.len()));
        for owner in 0..workloads.all.len() {
            recent.push(nanoseconds(by_owner.of(owner, &mut own)));
        }
        let is_new = |owner: usize| !self.known.contains(&workloads.all[owner].workload.id);
        if (0..workloads.all.len()).any(is_new) {
            for row in self.earlier.iter().filter(|it| !it.is_incomplete).flat_map(Rows::iter) {
                for owner in owners.holding(row.ancestors).filter(|owner| is_new(*owner)) {
                    by_owner.add(owner, row);
                }
            }
        }
        // Those that have not run all have the same counts.
        let mut of_idle = WorkloadCounts::default();
        scale(&[], columns, zones, plan, &mut TiVec::new(), &mut of_idle);
        of_idle.skew = Some(skew).filter(|skew| *skew != 1.0);
        let of_idle = Arc::new(of_idle);
        for (owner, (tracked, recent)) in workloads.all.iter().zip(recent).enumerate() {
            let own = by_owner.of(owner, &mut own);
            let is_whole = !rows.is_incomplete || covers_cpu_time(recent, tracked);
            // One that has come and gone without a row did so while there was no hook.
            let was_missed = own.is_empty()
                && !tracked.is_running()
                && !self.known.contains(&tracked.workload.id);
            if tracked.counted_by == Some(Method::Bpf) && is_whole && !was_missed {
                if own.is_empty() {
                    readings.by_workload.insert(tracked.workload.id, of_idle.clone());
                    continue;
                }
                let owed = owed.entry(tracked.workload.id).or_default();
                let kept = self.counts.entry(tracked.workload.id).or_default();
                let counts = Arc::make_mut(kept);
                scale(own, columns, zones, plan, owed, counts);
                // Gauges are about this round alone.
                let share = recent / nanoseconds(own).max(1.0);
                counts.skew = Some(skew * share).filter(|skew| *skew != 1.0);
                readings.by_workload.insert(tracked.workload.id, kept.clone());
            } else if is_pinned_job(tracked) && is_whole && skew == 1.0 {
                let counts = exact_counts(own, columns, zones, plan);
                readings.of_pinned_jobs.insert(tracked.workload.id, counts);
            }
        }
        if rows.sees_preemptions && !rows.were_pairs_full && !rows.is_incomplete {
            add_preemptions(&rows, &owners, workloads, readings);
        }
        let spare = self.remember(rows, workloads);
        owed.retain(|id, _| self.known.contains(id));
        spare
    }

    fn remember(&mut self, rows: Rows, workloads: &Workloads) -> Rows {
        self.known.clear();
        self.known.extend(workloads.all.iter().map(|tracked| tracked.workload.id));
        self.counts.retain(|id, _| self.known.contains(id));
        let spare = if workloads.is_fresh { self.earlier.drain(..).next() } else { None };
        // By their buffers, which bounds the number of empty rounds too.
        while self.earlier.iter().map(|it| it.keys.capacity().max(1)).sum::<usize>()
            > MOST_EARLIER_ROWS
        {
            self.earlier.remove(0);
        }
        self.earlier.push(rows);
        spare.unwrap_or_default()
    }
}

fn nanoseconds(rows: &[Row]) -> f64 {
    rows.iter().map(|row| row.counts[0] as f64).sum()
}

fn covers_cpu_time(nanoseconds: f64, tracked: &TrackedWorkload) -> bool {
    tracked.cpu_used.is_some_and(|used| nanoseconds >= WHOLE * used.as_nanos() as f64)
}

fn is_pinned_job(TrackedWorkload { workload, counted_by, .. }: &TrackedWorkload) -> bool {
    workload.scope == Scope::Job && *counted_by == Some(Method::Cpuset) && workload.is_seen_by_bpf()
}

/// The rows are taken a moment before the CPUs are read. A job whose total went from one to the
/// other and back would lose that moment's work, or have it twice, so it stays with the rows.
/// That is not worth the scaling of a count that took turns, and clocks tick for the CPUs.
fn exact_counts(
    rows: &[Row],
    columns: &[Column],
    zones: &[Cpu],
    plan: &Plan,
) -> TiVec<CounterId, f64> {
    let mut scaled = WorkloadCounts::default();
    scale(rows, columns, zones, plan, &mut TiVec::new(), &mut scaled);
    let mut counts = scaled.counters;
    for column in columns {
        let Counter { pmu, encoding, .. } = &plan.counters[column.counter];
        if column.clock.is_some() || encoding.is_software_clock() || plan.pmus[*pmu].family == "msr"
        {
            counts[column.counter] = f64::NAN;
        }
    }
    counts
}

/// A count that took turns is scaled by the workload's own time, since its bursts need not fall
/// on the turns as the rest of the CPU's work does. A round whose bursts all miss a group's turns
/// has no value, so the totals make up for it at the rate of the next that has one.
fn scale(
    rows: &[Row],
    columns: &[Column],
    zones: &[Cpu],
    plan: &Plan,
    owed: &mut TiVec<CounterId, f64>,
    counts: &mut WorkloadCounts,
) {
    counts.clear();
    counts.counters.resize(plan.counters.len(), f64::NAN);
    for row in rows {
        counts.ran.push((zones[row.zone], Duration::from_nanos(row.counts[0])));
    }
    for Column { counter, position, clock, by_zone } in columns {
        let (mut count, mut ran, mut counted) = (0.0, 0.0, 0.0);
        let mut is_sound = by_zone.contains(&Reliability::Sound);
        for row in rows.iter().filter(|row| by_zone[row.zone] != Reliability::NotThere) {
            is_sound &= by_zone[row.zone] == Reliability::Sound;
            count += row.counts[1 + position] as f64;
            ran += row.counts[0] as f64;
            counted += row.counts[clock.map_or(0, |clock| 1 + clock)] as f64;
        }
        let coverage = if ran > 0.0 { (counted / ran).min(1.0) } else { 1.0 };
        if !is_sound {
            continue;
        }
        if ran > 0.0 {
            counts.coverage = Some(counts.coverage.map_or(coverage, |least| least.min(coverage)));
        }
        let count = count * plan.counters[*counter].scale;
        if coverage < coverage::LEAST {
            owed.resize(plan.counters.len(), 0.0);
            owed[*counter] += ran;
            continue;
        }
        counts.counters[*counter] = count / coverage;
        if let Some(owed) = owed.get_mut(*counter).filter(|owed| **owed > 0.0 && counted > 0.0) {
            // A short moment says too little about a long time.
            let paid = owed.min(counted / coverage::LEAST);
            counts.arrears.push((*counter, count / counted * paid));
            *owed -= paid;
        }
    }
}

/// A pair counts for the workloads that hold just one of its cgroups, if both have such. So one
/// container preempts another of its pod, but the pod does not preempt itself.
fn add_preemptions(rows: &Rows, owners: &Owners, workloads: &Workloads, readings: &mut Readings) {
    let mut holders: IdMap<u64, SmallVec<[usize; 4]>> = IdMap::default();
    for row in rows.iter().filter(|_| !rows.pairs.is_empty()) {
        holders.entry(row.cgroup).or_insert_with(|| owners.holding(row.ancestors).collect());
    }
    let mut all = vec![Preemptions::default(); workloads.all.len()];
    for ([lost, took], count) in rows.pairs.iter().zip(&rows.preemptions) {
        let (Some(lost), Some(took)) = (holders.get(lost), holders.get(took)) else { continue };
        // Both lists run from the root down.
        let shared = lost.iter().zip(took).take_while(|(one, other)| one == other).count();
        if lost.len() > shared && took.len() > shared {
            for owner in &lost[shared..] {
                all[*owner].preempted += count;
            }
            for owner in &took[shared..] {
                all[*owner].preempting += count;
            }
        }
    }
    for (tracked, own) in workloads.all.iter().zip(all) {
        let has_counts = readings.by_workload.contains_key(&tracked.workload.id);
        let is_counted = has_counts || tracked.counted_by.is_some_and(|it| it != Method::Bpf);
        if is_counted && tracked.workload.is_seen_by_bpf() {
            readings.preemptions.insert(tracked.workload.id, own);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tree::Tree;

    #[test]
    fn totals_make_up_for_rounds_whose_bursts_missed_the_turn_and_gauges_do_not() {
        let plan = Tree::server().plan("presets = ['software']");
        let (counter, by_zone) = (CounterId::from(0), vec![Reliability::Sound]);
        let columns = [Column { counter, position: 1, clock: Some(0), by_zone }];
        let mut owed = TiVec::new();
        // The time that it ran, the part that its group saw, and three events in each of those.
        let mut round = |ran: u64, seen: u64| {
            let row =
                Row { cgroup: 2, zone: 0, ancestors: &[1, 2], counts: &[ran, seen, 3 * seen] };
            let mut own = WorkloadCounts::default();
            scale(&[row], &columns, &[Cpu(0)], &plan, &mut owed, &mut own);
            let count = Some(own.counters[counter]).filter(|count| !count.is_nan());
            (count, own.arrears.iter().map(|(_, count)| count).sum::<f64>())
        };
        assert_eq!([round(1000, 0), round(1000, 0)], [(None, 0.0); 2]);
        assert_eq!(round(4, 4), (Some(12.0), 1200.0), "a moment pays only a part");
        assert_eq!(round(1000, 500), (Some(3000.0), 4800.0));
        assert_eq!(round(1000, 1000), (Some(3000.0), 0.0));
    }
}
