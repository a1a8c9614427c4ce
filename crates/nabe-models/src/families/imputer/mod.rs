//! The rows that missing cells are filled from.

use std::fmt;

use nabe_search::distance::Distance;

use crate::families::knn::{Knn, KnnSpec, Weights};
use crate::family::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImputerSpec {
    search: KnnSpec,
}

struct Donors(Knn);

impl fmt::Display for ImputerSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.search.writer("imputer", f).finish(f)
    }
}

impl Family for ImputerSpec {
    const NAMES: &'static [&'static str] = &["imputer"];
    type Learned = ();
    type Stored = ();

    fn read(name: &str, keys: &mut Keys) -> Result<Self> {
        let search = KnnSpec::of_search(name, keys, Some(5), Weights::Uniform)?;
        if search.whitens() || search.distance.is_some_and(|it| it != Distance::NanEuclidean) {
            return Err(Error::Spec(
                "imputer: the distance is nan-euclidean, without whitening".into(),
            ));
        }
        Ok(Self { search: KnnSpec { distance: Some(Distance::NanEuclidean), ..search } })
    }

    fn file_defaults(name: &str, spec: &str) -> Vec<&'static str> {
        KnnSpec::file_defaults(name, spec)
    }

    fn properties(self) -> Properties {
        Properties { targets: Targets::Unused, keeps_rows: true, ..Properties::default() }
    }

    fn fit(self, _: &Examples, _: FitContext) -> Result<(Self, ())> {
        Ok((self, ()))
    }

    fn build(self, (): &(), training: TrainingInfo, progress: &dyn Monitor) -> Built {
        Ok(Box::new(Donors(Knn::new(&self.search, &[], training, progress)?)))
    }
}

impl Estimator for Donors {
    fn knn(&self) -> Option<&Knn> {
        Some(&self.0)
    }
}
