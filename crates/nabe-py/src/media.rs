//! A frame's columns of paths or text, as the numbers that a file's would get.

use std::collections::BTreeMap;

use nabe::Code;
use nabe::table::{Cells, Kind, Notation, Recipe, Values};
use nabe_io::{Expected, Options};
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::advice::Caller;
use crate::error::Result;
use crate::threads::run;
use crate::{Jobs, Object, table};

/// Returns "audio" or "image", if most of these paths end as such files do.
#[pyfunction]
pub fn medium_of_paths(paths: Vec<String>) -> Option<String> {
    let kinds =
        Vec::from_iter(paths.iter().filter_map(|path| nabe_io::medium_of_name(path.as_ref())));
    let are_most = |kind: &&_| 2 * kinds.iter().filter(|other| other == kind).count() > paths.len();
    let first_other = kinds.iter().find(|kind| Some(*kind) != kinds.first());
    kinds.first().into_iter().chain(first_other).find(are_most).map(|it| it.kind().to_string())
}

/// A column's name, its numbers, and its recipe as JSON.
type Drawn<'py> = (String, Object<'py>, String);

/// The columns that became numbers, and the notes about their files. `kinds` and `recipes` are JSON
/// objects by column: what training columns hold, or how later ones were drawn in training.
#[pyfunction]
pub fn draw_features<'py>(
    columns: &Object<'py>,
    kinds: &str,
    recipes: Option<&str>,
    encoder: Option<String>,
    n_jobs: Jobs,
) -> PyResult<(Vec<Drawn<'py>>, Vec<String>)> {
    let draw = || -> Result<_> {
        let (py, table, mut options) = (columns.py(), table::read(columns)?, Options::default());
        options.types =
            serde_json::from_str::<BTreeMap<String, Kind>>(kinds)?.into_iter().collect();
        (options.encoder, options.no_target, options.keeps_paths) = (encoder, true, true);
        let expected = |(name, recipe): (String, Recipe)| {
            let (kind, width, mut notation) =
                (recipe.medium.kind(), recipe.width(), Notation::default());
            notation.recipe = Some(recipe);
            Expected::new(name, kind, width, notation)
        };
        let recipes = recipes.map(serde_json::from_str::<BTreeMap<String, Recipe>>).transpose()?;
        options.expected = recipes.map(|all| all.into_iter().map(expected).collect());
        let data = run(py, n_jobs, move |progress| table::reread(table, &options, progress))?;
        let mut found = Vec::new();
        for column in data.table.columns() {
            if let (Some(recipe), Cells::Vectors(matrix)) = (&column.notation.recipe, &column.cells)
                && let Values::F32(values) = matrix.values()
            {
                let numbers = values.to_pyarray(py).reshape([matrix.rows(), matrix.width()])?;
                found.push((
                    column.name.clone(),
                    numbers.into_any(),
                    serde_json::to_string(recipe)?,
                ));
            }
        }
        let notes = data.warnings.into_iter();
        let notes = notes
            .filter(|it| [Code::Media, Code::Narrowband, Code::Undecodable].contains(&it.code));
        Ok((found, notes.map(|note| note.message).collect()))
    };
    draw().map_err(|failure| failure.into_exception(Caller::Estimator))
}
