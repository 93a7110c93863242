//! The one type of series: families of them, each with a name, a kind and rows of labels.

use std::ops::Range;
use std::sync::Arc;

use super::{FamilyId, Kind, Labels, Origin, Scope};

/// What all the series of a family have in common.
#[derive(Clone, Debug, PartialEq)]
pub struct Metadata {
    /// Without the scope and without a counter's `_total`, as in `instructions`.
    pub name: String,
    /// The exposed name without a counter's `_total`, as in `hwperf_node_instructions`.
    pub base_name: String,
    /// Its name for ClusterCockpit, where that is not `name`.
    pub clustercockpit_name: Option<String>,
    /// Its types for ClusterCockpit, where those are not just `scope`.
    pub clustercockpit_types: Option<&'static [Scope]>,
    /// `None` for what is about a device, or about the exporter.
    pub scope: Option<Scope>,
    pub kind: Kind,
    pub help: String,
    pub unit: Option<String>,
    pub origin: Origin,
}

impl Metadata {
    pub fn new(base_name: &str, help: &str, kind: Kind) -> Metadata {
        Metadata {
            name: base_name.to_owned(),
            base_name: base_name.to_owned(),
            clustercockpit_name: None,
            clustercockpit_types: None,
            scope: None,
            kind,
            help: help.to_owned(),
            unit: None,
            origin: Origin::Exporter,
        }
    }

    pub fn at_scope(scope: Scope, name: &str, help: &str, kind: Kind) -> Metadata {
        let base_name = scope.base_name(name);
        Metadata { base_name, scope: Some(scope), ..Metadata::new(name, help, kind) }
    }

    pub fn exposed_name(&self) -> String {
        format!("{}{}", self.base_name, self.kind.suffix())
    }

    /// Its scope, if that is a level of the machine.
    pub fn hardware_scope(&self) -> Option<Scope> {
        self.scope.filter(|scope| !scope.is_workload())
    }

    /// The types as which ClusterCockpit gets each series. It has none for workloads and devices.
    pub fn types(&self) -> &[Scope] {
        match self.hardware_scope() {
            Some(_) => self.clustercockpit_types.unwrap_or(self.scope.as_slice()),
            None => &[],
        }
    }
}

/// One metric at one scope, with its values.
#[derive(Clone, Copy, Debug)]
pub struct Family<'a> {
    /// These two stay the same from round to round where they can, so that a writer knows them again.
    pub metadata: &'a Arc<Metadata>,
    pub rows: &'a Arc<[Labels]>,
    /// One for each row, NaN where the series is absent.
    pub values: &'a [f64],
}

impl<'a> Family<'a> {
    /// The series that have a value.
    pub fn series(self) -> impl Iterator<Item = (&'a Labels, f64)> {
        self.rows.iter().zip(self.values.iter().copied()).filter(|(_, value)| !value.is_nan())
    }
}

/// Families share their rows and one flat list of values, so that their number costs no allocation.
#[derive(Clone, Debug, Default)]
pub struct Families {
    /// The first ones, which other rounds have too.
    lasting: LastingFamilies,
    further: Vec<StoredFamily>,
    values: Vec<f64>,
}

/// Families without their values, which a round takes over all at once.
#[derive(Clone, Debug, Default)]
pub struct LastingFamilies {
    stored: Arc<[StoredFamily]>,
    values: usize,
}

#[derive(Clone, Debug)]
struct StoredFamily {
    metadata: Arc<Metadata>,
    rows: Arc<[Labels]>,
    values: Range<usize>,
}

impl Families {
    /// Those, under the same ids, with all their series absent.
    pub fn absent(lasting: &LastingFamilies) -> Families {
        let values = vec![f64::NAN; lasting.values];
        Families { lasting: lasting.clone(), further: Vec::new(), values }
    }

    pub fn without_values(&self) -> LastingFamilies {
        LastingFamilies { stored: self.stored().cloned().collect(), values: self.values.len() }
    }

    /// Adds a family whose series are all absent until their values are filled in.
    pub fn add(&mut self, metadata: Arc<Metadata>, rows: Arc<[Labels]>) -> FamilyId {
        let values = self.values.len()..self.values.len() + rows.len();
        self.values.resize(values.end, f64::NAN);
        self.further.push(StoredFamily { metadata, rows, values });
        (self.lasting.stored.len() + self.further.len() - 1).into()
    }

    /// As `add`, but it takes the place of the family `id` if that is the same metric.
    pub fn replace(
        &mut self,
        id: FamilyId,
        metadata: Arc<Metadata>,
        rows: Arc<[Labels]>,
    ) -> FamilyId {
        let lasting = std::mem::take(&mut self.lasting);
        self.further.splice(..0, lasting.stored.iter().cloned());
        let earlier = self.further.get(usize::from(id));
        let is_there = earlier.is_some_and(|it| Arc::ptr_eq(&it.metadata, &metadata));
        let added = self.add(metadata, rows);
        if !is_there {
            return added;
        }
        self.further.swap_remove(id.into());
        id
    }

    /// Adds a family with its series.
    pub fn push(&mut self, metadata: Metadata, series: impl IntoIterator<Item = (Labels, f64)>) {
        let (rows, values): (Vec<Labels>, Vec<f64>) = series.into_iter().unzip();
        let family = self.add(Arc::new(metadata), rows.into());
        self.values_mut(family).copy_from_slice(&values);
    }

    pub fn values_mut(&mut self, family: FamilyId) -> &mut [f64] {
        let (position, lasting) = (usize::from(family), &self.lasting.stored);
        let stored =
            lasting.get(position).unwrap_or_else(|| &self.further[position - lasting.len()]);
        &mut self.values[stored.values.clone()]
    }

    pub fn iter(&self) -> impl Iterator<Item = Family<'_>> + Clone {
        self.stored().map(|StoredFamily { metadata, rows, values }| Family {
            metadata,
            rows,
            values: &self.values[values.clone()],
        })
    }

    fn stored(&self) -> impl Iterator<Item = &StoredFamily> + Clone {
        self.lasting.stored.iter().chain(&self.further)
    }

    /// A copy with only some of the families.
    pub fn filtered(&self, is_kept: impl Fn(&Metadata) -> bool) -> Families {
        let mut kept = Families::default();
        for family in self.iter().filter(|family| is_kept(family.metadata)) {
            let id = kept.add(family.metadata.clone(), family.rows.clone());
            kept.values_mut(id).copy_from_slice(family.values);
        }
        kept
    }

    /// Those that are about the levels of the machine, each with its scope.
    pub fn of_hardware(&self) -> impl Iterator<Item = (Scope, Family<'_>)> + Clone {
        self.iter().filter_map(|family| Some((family.metadata.hardware_scope()?, family)))
    }
}
