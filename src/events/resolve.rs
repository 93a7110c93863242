//! Finds the PMUs that count a spelling, and its encoding on each.

use super::spec::{Form, Term};
use super::{
    Encoding, EventSpec, Modes, NameTable, NamedEvent, encode, generic, old_kernels, pmus, spec,
    table, tracepoints,
};
use crate::host::{Machine, Pmu};
use crate::model::{Fault, suggest};

/// An event on one PMU.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved<'a> {
    pub pmu: &'a Pmu,
    pub encoding: Encoding,
    /// Turns a count into the event's unit.
    pub scale: f64,
    /// An event that must lead this one's group.
    pub leader: Option<Encoding>,
}

impl Resolved<'_> {
    /// Intel's `any` bit makes each hwthread report the count of its whole core.
    pub fn is_core_wide(&self) -> bool {
        self.pmu.is_core() && encode::is_set(self.pmu, "any", &self.encoding)
    }
}

pub struct Resolver<'a> {
    machine: &'a Machine,
    names: &'a NameTable,
    hybrid: bool,
    searches: suggest::Searches,
}

impl<'a> Resolver<'a> {
    pub fn new(machine: &'a Machine, names: &'a NameTable) -> Self {
        let hybrid = machine.core_pmus().count() > 1;
        Resolver { machine, names, hybrid, searches: Default::default() }
    }

    /// For names that no user has typed.
    pub fn without_suggestions(self) -> Self {
        Resolver { searches: suggest::Searches::none(), ..self }
    }

    /// One entry for each PMU that takes part: each box of an uncore unit, each core type.
    pub fn resolve(&self, spec: &EventSpec) -> Result<Vec<Resolved<'a>>, Fault> {
        let Some((tracepoint, modes)) = &spec.as_tracepoint else { return self.as_event(spec) };
        match tracepoints::id(self.machine, tracepoint) {
            Ok(id) => {
                let pmus = pmus::called(self.machine, "tracepoint")?.into_iter();
                let all = pmus.map(|pmu| unscaled(pmu, Encoding::new(pmu.type_id, id)));
                self.with_modes(all.collect(), *modes)
            }
            Err(_) if self.is_a_vendors(spec, &tracepoint.system) => self.as_event(spec),
            Err(fault) => self.as_event(spec).or(Err(fault)),
        }
    }

    /// Whether `system:name` was meant as a vendor's event, to go by its looks or by a table.
    fn is_a_vendors(&self, spec: &EventSpec, system: &str) -> bool {
        let capitals = system.matches(char::is_uppercase).count();
        let is_in_capitals = capitals > system.matches(char::is_lowercase).count();
        if is_in_capitals || system.contains('.') || !spec.terms.is_empty() {
            return true;
        }
        let listed = self.names.starting_with(system).map(|event| &event.name);
        let mut known = listed.chain(&self.names.near_misses);
        known.any(|name| name.split('.').next().is_some_and(|own| own.eq_ignore_ascii_case(system)))
    }

    fn as_event(&self, spec: &EventSpec) -> Result<Vec<Resolved<'a>>, Fault> {
        let terms = &spec.terms;
        let mut all = match &spec.form {
            Form::Names { pmu, names } => self.by_names(pmu.as_deref(), names, terms)?,
            Form::Raw(code) => self.by_code(*code, terms)?,
            Form::Pmu(head) => match (pmus::called(self.machine, head), spec::raw_code(head)) {
                (Ok(pmus), _) => self.on_each(pmus, terms)?,
                (Err(_), Some(code)) => self.by_code(code, terms)?,
                (Err(_), None) if self.is_an_event(head) => self.by_name(None, head, terms)?,
                (Err(fault), None) => return Err(fault),
            },
            Form::File(_) => return Err(Fault::unsupported("a file is no counter")),
            Form::Unavailable(reason) => return Err(Fault::unsupported(reason)),
        };
        // A raw code is the way out on a kernel that has a fix from a later one.
        if !matches!(spec.form, Form::Raw(_)) {
            for event in &all {
                old_kernels::check(self.machine, event)?;
            }
        }
        if spec.first_box_only {
            all = first_boxes(all);
        }
        self.with_modes(all, spec.modes)
    }

    fn with_modes(
        &self,
        mut all: Vec<Resolved<'a>>,
        modes: Modes,
    ) -> Result<Vec<Resolved<'a>>, Fault> {
        for event in &mut all {
            pmus::check_readable(event.pmu)?;
            let family = event.pmu.family();
            if modes.excludes_a_privilege_level() && !event.pmu.tells_modes_apart() {
                return Err(Fault::unsupported(format!(
                    "the PMU `{family}` cannot tell user from kernel mode; remove the modifier"
                )));
            }
            // The kernel takes these for a software event too, and then counts both.
            if (modes.exclude_host || modes.exclude_guest) && !event.pmu.is_core() {
                return Err(Fault::unsupported(format!(
                    "the PMU `{family}` cannot tell guests from the host; remove the modifier"
                )));
            }
            event.encoding.modes = modes;
            event.leader = self.required_leader(event);
        }
        Ok(all)
    }

    /// Every bare name that may resolve here.
    pub fn known_names(&self) -> Vec<String> {
        let mut names = generic::names();
        names.extend(self.listed_names().cloned());
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Those of the kernel and of the tables, with repeats.
    fn listed_names(&self) -> impl Iterator<Item = &String> {
        let aliases = self.machine.pmus.iter().flat_map(|pmu| pmu.aliases.keys());
        aliases.chain(self.names.iter().map(|event| &event.name))
    }

    /// No PMU has a dot in its name, and most of the vendors' events do.
    fn is_an_event(&self, name: &str) -> bool {
        name.contains('.')
            || generic::find(name).is_some()
            || !self.names.named(name).is_empty()
            || self.machine.pmus.iter().any(|pmu| self.has_event(pmu, name))
    }

    /// One event with the unit masks of all the names.
    fn by_names(
        &self,
        pmu: Option<&str>,
        names: &[String],
        terms: &[Term],
    ) -> Result<Vec<Resolved<'a>>, Fault> {
        let mut all = self.by_name(pmu, &names[0], terms)?;
        for name in &names[1..] {
            let others = self.by_name(pmu, name, terms)?;
            for event in &mut all {
                let other = others.iter().find(|other| other.pmu.name == event.pmu.name);
                let joined = other.and_then(|other| {
                    encode::join_unit_masks(event.pmu, event.encoding, other.encoding)
                });
                event.encoding = joined.ok_or_else(|| {
                    Fault::unsupported(format!(
                        "`{}` and `{name}` differ in more than their unit masks; a list sums them",
                        names[0]
                    ))
                })?;
            }
        }
        Ok(all)
    }

    fn by_name(
        &self,
        pmu: Option<&str>,
        name: &str,
        further: &[Term],
    ) -> Result<Vec<Resolved<'a>>, Fault> {
        let terms = [&[Term::named(name)], further].concat();
        if let Some(pmu) = pmu {
            return self.on_each(pmus::called(self.machine, pmu)?, &terms);
        }
        if let Some(encoding) = generic::find(name) {
            if !further.is_empty() {
                return Err(Fault::unsupported(takes_no_terms(name)));
            }
            if encoding.type_id == super::TYPE_SOFTWARE {
                let pmus = pmus::called(self.machine, "software")?.into_iter();
                return Ok(pmus.map(|pmu| unscaled(pmu, encoding)).collect());
            }
            let pmus = pmus::of_cores(self.machine)?.into_iter();
            return Ok(pmus.map(|pmu| unscaled(pmu, self.aimed_at(pmu, encoding))).collect());
        }
        let owners: Vec<&Pmu> =
            self.machine.pmus.iter().filter(|pmu| self.has_event(pmu, name)).collect();
        if owners.is_empty() {
            return Err(
                pmus::hidden_aliases(self.machine).unwrap_or_else(|| self.unknown_name(name))
            );
        }
        pmus::check_related(&owners, name)?;
        self.on_each(owners, &terms)
    }

    fn by_code(&self, code: u64, further: &[Term]) -> Result<Vec<Resolved<'a>>, Fault> {
        let config = Term { value: Some(code), ..Term::named("config") };
        self.on_each(pmus::of_cores(self.machine)?, &[&[config], further].concat())
    }

    fn on_each(&self, pmus: Vec<&'a Pmu>, terms: &[Term]) -> Result<Vec<Resolved<'a>>, Fault> {
        pmus.into_iter().map(|pmu| self.encode(pmu, terms)).collect()
    }

    fn unknown_name(&self, name: &str) -> Fault {
        match self.names.named(name).first() {
            Some(NamedEvent { terms: Err(reason), .. }) => {
                Fault::unsupported(refusal(name, reason))
            }
            Some(event) => pmus::missing(self.machine, &event.pmu),
            None => {
                let generic = generic::names();
                let known =
                    generic.iter().chain(self.listed_names()).chain(&self.names.near_misses);
                let mut advice = generic::advice_for_libpfms(name)
                    .unwrap_or_else(|| self.searches.afterthought(name, known));
                if advice.is_empty() && name.contains('.') && !self.names.has_catalogs {
                    advice = "; `event_catalogs` adds the names that are not built in".to_owned();
                }
                Fault::unsupported(format!("this machine has no event `{name}`{advice}"))
            }
        }
    }

    /// On a hybrid, a generic event carries its PMU's type in the upper half of `config`.
    fn aimed_at(&self, pmu: &Pmu, mut generic: Encoding) -> Encoding {
        if self.hybrid {
            generic.config[0] |= u64::from(pmu.type_id) << 32;
        }
        generic
    }

    fn has_event(&self, pmu: &Pmu, name: &str) -> bool {
        self.definition(pmu, name).is_some()
    }

    /// The terms of a named event, and its scale. The running kernel's alias comes first.
    fn definition<'p>(
        &'p self,
        pmu: &'p Pmu,
        name: &str,
    ) -> Option<Result<(&'p str, f64), String>> {
        let key = table::key(name);
        if let Some((_, alias)) = pmu.aliases.iter().find(|(alias, _)| table::key(alias) == key) {
            if alias.snapshot {
                return Some(Err(format!(
                    "`{name}` is a level, not a count; `events sensor` lists the levels that can be read"
                )));
            }
            return Some(Ok((alias.terms.as_str(), alias.scale)));
        }
        let mut entries = self.names.named(name).iter();
        let entry = entries.find(|entry| entry.is_for(pmu, self.hybrid))?;
        let terms = entry.terms.as_deref().map_err(|reason| refusal(name, reason));
        Some(terms.map(|terms| (terms, entry.scale)))
    }

    fn encode(&self, pmu: &'a Pmu, terms: &[Term]) -> Result<Resolved<'a>, Fault> {
        pmus::check_readable(pmu)?;
        let mut event = unscaled(pmu, Encoding::new(pmu.type_id, 0));
        for term in terms {
            let applied = if term.value.is_some() || encode::is_field(pmu, &term.name) {
                encode::apply(pmu, term, &mut event.encoding)
            } else {
                self.apply_name(&term.name, terms, &mut event)
            };
            applied.map_err(Fault::unsupported)?;
        }
        Ok(event)
    }

    /// Applies a term that names an event. `given` are all the terms that the user wrote.
    fn apply_name(&self, name: &str, given: &[Term], event: &mut Resolved) -> Result<(), String> {
        let pmu = event.pmu;
        if let Some(definition) = self.definition(pmu, name) {
            let (terms, scale) = definition?;
            event.scale = scale;
            let mut left_open = terms.split(',').filter_map(|term| term.strip_suffix("=?"));
            if let Some(needed) =
                left_open.find(|needed| given.iter().all(|term| term.name != *needed))
            {
                return Err(format!("`{name}` needs a value for `{needed}`"));
            }
            let terms = spec::parse_terms(terms)
                .map_err(|error| format!("`{name}` is defined as `{terms}`: {}", error.message))?;
            return terms.iter().try_for_each(|term| encode::apply(pmu, term, &mut event.encoding));
        }
        if let Some(code) = spec::raw_code(name) {
            event.encoding.config[0] |= code;
            return Ok(());
        }
        match generic::find(name) {
            Some(generic)
                if generic.type_id == super::TYPE_SOFTWARE && pmu.type_id == generic.type_id =>
            {
                event.encoding = generic;
            }
            Some(generic) if generic.type_id != super::TYPE_SOFTWARE && pmu.is_core() => {
                if given.len() > 1 {
                    return Err(takes_no_terms(name));
                }
                event.encoding = self.aimed_at(pmu, generic);
            }
            _ => {
                let vendors = self.names.iter().filter(|entry| entry.is_for(pmu, self.hybrid));
                let known =
                    pmu.aliases.keys().chain(pmu.formats.keys()).chain(&self.names.near_misses);
                let near =
                    self.searches.afterthought(name, known.chain(vendors.map(|entry| &entry.name)));
                return Err(format!("the PMU `{}` has no event `{name}`{near}", pmu.family()));
            }
        }
        Ok(())
    }

    /// Intel's top-down metrics are pseudo-events (code 0, umask 0x80 and up) that the kernel
    /// derives from `slots`, and it refuses them under any other leader.
    fn required_leader(&self, event: &Resolved) -> Option<Encoding> {
        let Resolved { pmu, encoding, .. } = event;
        let is_metric = encoding.type_id == pmu.type_id && encoding.config[0] & 0xf0ff == 0x8000;
        if !(is_metric && pmu.is_core() && pmu.aliases.contains_key("slots")) {
            return None;
        }
        let slots = self.encode(pmu, &[Term::named("slots")]).ok()?;
        Some(Encoding { modes: encoding.modes, ..slots.encoding })
    }
}

/// Of the boxes that count for the same CPUs, the first.
fn first_boxes(all: Vec<Resolved>) -> Vec<Resolved> {
    let mut firsts: Vec<Resolved> = Vec::new();
    for event in all {
        if firsts.iter().all(|first| first.pmu.kind != event.pmu.kind) {
            firsts.push(event);
        }
    }
    firsts
}

fn takes_no_terms(name: &str) -> String {
    format!("the generic event `{name}` takes no other terms")
}

fn refusal(name: &str, reason: &str) -> String {
    format!("the catalog's entry for `{name}` cannot be used: {reason}")
}

fn unscaled(pmu: &Pmu, encoding: Encoding) -> Resolved<'_> {
    Resolved { pmu, encoding, scale: 1.0, leader: None }
}
