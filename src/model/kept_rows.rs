//! Rows of labels that are kept from round to round, since hundreds of workloads rarely change theirs.

use std::sync::Arc;

use super::Labels;

#[derive(Clone, Debug, Default)]
pub struct KeptRows(Arc<[Labels]>);

impl KeptRows {
    pub fn last(&self) -> Arc<[Labels]> {
        self.0.clone()
    }

    /// A copy of `rows`, which is the last call's if they are the same.
    pub fn of<'a>(&mut self, rows: impl Iterator<Item = &'a Labels> + Clone) -> Arc<[Labels]> {
        if !rows.clone().eq(self.0.iter()) {
            self.0 = rows.cloned().collect();
        }
        self.0.clone()
    }

    /// The same for a row that `write` makes for each of `sources`.
    pub fn written<T>(
        &mut self,
        sources: impl Iterator<Item = T> + Clone,
        write: impl Fn(T, &mut Labels),
    ) -> Arc<[Labels]> {
        let (mut row, mut kept) = (Labels::new(), self.0.iter());
        let are_same = sources.clone().all(|source| {
            row.clear();
            write(source, &mut row);
            kept.next() == Some(&row)
        });
        if !are_same || kept.next().is_some() {
            let mut rows = Vec::new();
            for source in sources {
                row.clear();
                write(source, &mut row);
                rows.push(row.clone());
            }
            self.0 = rows.into();
        }
        self.0.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::LabelValue;

    #[test]
    fn rows_are_shared_until_one_changes_comes_or_goes() {
        let (mut copied, mut written) = (KeptRows::default(), KeptRows::default());
        let (mut last_ids, mut last): (&[u32], [Arc<[Labels]>; 2]) = (&[], Default::default());
        for ids in [&[1, 2][..], &[1, 2], &[1, 3], &[1], &[1], &[1, 4]] {
            let wanted: Vec<Labels> =
                ids.iter().map(|id| vec![("id", LabelValue::Id(*id))]).collect();
            let now = [
                copied.of(wanted.iter()),
                written.written(ids.iter(), |id, row| row.push(("id", LabelValue::Id(*id)))),
            ];
            for (now, last) in now.iter().zip(&last) {
                assert_eq!(**now, *wanted);
                assert_eq!(Arc::ptr_eq(now, last), ids == last_ids);
            }
            (last_ids, last) = (ids, now);
        }
    }
}
