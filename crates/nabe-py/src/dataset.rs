//! `compare`, `audit` and the pictures, on data that is read as the command reads it.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use nabe::table::Table;
use nabe::writer::{Audience, Draft};
use nabe::{Code, External, Progress, Roles, Settings, Spec, Warning};
use nabe_io::Options;
use numpy::PyReadonlyArray2;
use numpy::prelude::*;
use pyo3::prelude::*;

use crate::advice::{Caller, warn};
use crate::error::{Result, value_error};
use crate::model::{Model, indices};
use crate::multi_label::{Parts, parts};
use crate::reading::{Reading, Source};
use crate::threads::{run, save};
use crate::{Array, Jobs, options, table};

/// A model's name, its outputs and decisions for each row, and the seconds that it took.
type Predicted<'py> = (String, PyReadonlyArray2<'py, f64>, Vec<usize>, f64);

/// Whether to issue a note at once as a Python warning: it predicts long and probably useless work,
/// or it reports a misread column and the result has no field for notes.
fn is_urgent(note: &Warning, function: &str) -> bool {
    let returns_notes = ["compare", "audit"].contains(&function);
    note.code == Code::ManyClasses
        || !returns_notes && [Code::Mixed, Code::Code].contains(&note.code)
}

struct Loaded {
    data: nabe::Dataset,
    options: Options,
    /// The reader's notes.
    notes: Vec<Warning>,
    settings: Settings,
    caller: Caller,
    /// Who may read the files that the rows came from.
    audience: Audience,
    files: Option<nabe_io::Files>,
}

impl Loaded {
    /// Prepends the reader's notes and formats the options in all of them. Returns the lines to
    /// print.
    fn complete(&self, warnings: &mut Vec<Warning>) -> Vec<String> {
        warnings.splice(..0, self.notes.iter().cloned());
        Warning::reword(warnings, &|suggestion| self.caller.word(suggestion));
        let line = |warning: &Warning| format!("{}: {}", warning.code, warning.message);
        Warning::merged(warnings).iter().map(line).collect()
    }

    /// The columns that nabe's own models learn from.
    fn feature_names(&self) -> impl Iterator<Item = &str> {
        self.data.columns().iter().filter(|column| column.used).map(|column| column.name.as_str())
    }

    fn features(&self, table: &Table) -> Result<Table> {
        let columns = self.feature_names().map(|name| table.column(name).cloned());
        Ok(Table::new(columns.collect::<nabe::Result<_>>()?)?)
    }
}

/// Labelled rows, with the settings under which models are scored on them.
#[pyclass(frozen, module = "nabe._core")]
pub struct Dataset {
    loaded: Arc<Loaded>,
    n_jobs: Jobs,
}

/// Rows to score on, in place of folds.
#[pyclass(frozen, module = "nabe._core")]
pub struct TestSet {
    table: Table,
    files: Option<nabe_io::Files>,
    notes: Vec<Warning>,
}

#[pyclass(frozen, module = "nabe._core")]
pub struct Comparison {
    found: Arc<nabe::Comparison>,
    /// The source files of the rows that were scored.
    files: Option<nabe_io::Files>,
    /// The warnings, as lines to print.
    #[pyo3(get)]
    notes: Vec<String>,
}

#[pyclass(frozen, module = "nabe._core")]
pub struct Picture(Arc<nabe_report::Picture>, Audience);

impl Picture {
    pub fn new(picture: nabe_report::Picture, audience: Audience) -> Self {
        Self(picture.into(), audience)
    }
}

fn write_file(py: Python, path: PathBuf, audience: Audience, bytes: Vec<u8>) -> Result<()> {
    save(py, path, None, move |path, _| {
        let mut draft = Draft::new(path, audience)?;
        draft.file().write_all(&bytes)?;
        Ok(draft.commit()?)
    })
}

impl Dataset {
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Loaded, &dyn Progress) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let loaded = self.loaded.clone();
        let result = run(py, self.n_jobs, move |progress| work(&loaded, progress));
        result.map_err(|failure| failure.into_exception(self.loaded.caller))
    }
}

fn specs(texts: &[String]) -> nabe::Result<Vec<Spec>> {
    texts.iter().map(|text| text.parse()).collect()
}

#[pymethods]
impl Dataset {
    /// Reads a dataset. `choices` is one JSON object with the roles, the settings and the reader's
    /// options. `function` is the one that the user called.
    #[new]
    fn new(data: &Bound<PyAny>, choices: &str, function: &str, n_jobs: Jobs) -> PyResult<Self> {
        let (py, source) = (data.py(), Source::new(data)?);
        let name = ["compare", "audit", "plot", "bayes_error"].into_iter().find(|&f| f == function);
        let name = name.ok_or_else(|| value_error(format!("there is no function {function:?}")))?;
        let (caller, choices) =
            (Caller::Function { name, reads_file: source.path().is_some() }, choices.to_owned());
        let load = move |progress: &dyn Progress| {
            let roles: Roles = options::over_default(&choices)?;
            let settings = options::settings(&choices)?;
            let options = serde_json::from_str::<Reading>(&choices)?.options()?.with_roles(&roles);
            let path = source.path().cloned();
            let mut rows = source.read(&options, progress)?;
            let data = rows.dataset(&roles, &options)?;
            let files =
                Vec::from_iter(path.as_deref().into_iter().chain(options.labels.as_deref()));
            let audience = nabe_io::output::audience(&files);
            Ok(Loaded {
                data,
                options,
                notes: rows.warnings,
                settings,
                caller,
                audience,
                files: rows.files,
            })
        };
        let loaded = run(py, n_jobs, load).map_err(|failure| failure.into_exception(caller))?;
        let notes = loaded.notes.iter().chain(loaded.data.warnings());
        let urgent = Vec::from_iter(notes.filter(|note| is_urgent(note, name)).cloned());
        for note in Warning::merged(&urgent) {
            warn(py, &note.advice().worded(&|suggestion| caller.word(suggestion)))?;
        }
        Ok(Self { loaded: loaded.into(), n_jobs })
    }

    /// Returns the target, the classes and the names of the features.
    fn header(&self) -> (&str, &[String], Vec<&str>) {
        let data = &self.loaded.data;
        (data.target(), data.classes(), self.loaded.feature_names().collect())
    }

    /// Returns whether some features were extracted from sound, pictures or text.
    fn has_media(&self) -> bool {
        self.loaded.data.features().iter().any(|feature| feature.notation.recipe.is_some())
    }

    /// Each row's position in the source, its target and any weight.
    fn rows<'py>(&self, py: Python<'py>) -> (Array<'py, isize>, Array<'py>, Option<Array<'py>>) {
        let data = &self.loaded.data;
        let weights = data.weights().map(|weights| weights.to_pyarray(py));
        (indices(py, data.origins().to_vec()), data.targets().to_pyarray(py), weights)
    }

    /// The feature columns of its own rows, or of a test set's.
    fn features<'py>(
        &self,
        py: Python<'py>,
        test: Option<&TestSet>,
    ) -> Result<Vec<table::Written<'py>>> {
        let table = test.map_or(self.loaded.data.table(), |test| &test.table);
        table::write(py, self.loaded.features(table)?)
    }

    /// The training and test rows of each fold.
    fn folds<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Array<'py, isize>, Array<'py, isize>)>> {
        let folds = self.run(py, |loaded, _| Ok(nabe::splits(&loaded.data, &loaded.settings)?))?;
        Ok(folds.into_iter().map(|(train, test)| (indices(py, train), indices(py, test))).collect())
    }

    fn test_set(&self, test: &Bound<PyAny>, labels: Option<PathBuf>) -> PyResult<TestSet> {
        let source = Source::new(test)?;
        self.run(test.py(), move |loaded, progress| {
            let mut options = loaded.options.for_test(&loaded.data);
            options.labels = labels;
            let mut rows = source.read(&options, progress)?;
            let table = rows.take_table()?;
            rows.warnings.retain(|note| !loaded.notes.contains(note));
            Ok(TestSet { table, files: rows.files, notes: rows.warnings })
        })
    }

    fn compare(
        &self,
        py: Python,
        models: Vec<String>,
        predicted: Vec<Predicted>,
        test: Option<Py<TestSet>>,
    ) -> PyResult<Comparison> {
        let external = |(name, outputs, decisions, seconds): Predicted| {
            External::new(name, outputs.as_array().iter().copied().collect(), decisions, seconds)
        };
        let external = Vec::from_iter(predicted.into_iter().map(external));
        self.run(py, move |loaded, progress| {
            let Loaded { data, settings, .. } = loaded;
            let test = test.as_ref().map(Py::get);
            let table = test.map(|test| test.table.clone());
            let specs = specs(&models)?;
            let mut found =
                nabe::compare_external(data, &specs, &external, table, settings, progress)?;
            found.warnings.extend(test.iter().flat_map(|test| test.notes.clone()));
            let files = test.map_or(&loaded.files, |test| &test.files).clone();
            Ok(Comparison {
                notes: loaded.complete(&mut found.warnings),
                files,
                found: found.into(),
            })
        })
    }

    /// Returns the audit as JSON and as HTML, and its warnings as lines to print.
    fn audit(&self, py: Python) -> PyResult<(String, String, Vec<String>)> {
        self.run(py, |loaded, progress| {
            let mut audit = nabe::audit(&loaded.data, &loaded.settings, progress)?;
            let notes = loaded.complete(&mut audit.warnings);
            Ok((serde_json::to_string(&audit)?, nabe_report::audit_html(&audit), notes))
        })
    }

    fn bayes_error(&self, py: Python) -> PyResult<(f64, f64)> {
        self.run(py, |loaded, progress| {
            let range = nabe::bayes_error(&loaded.data, &loaded.settings, progress)?;
            Ok((range.lower, range.upper))
        })
    }

    fn fit(&self, py: Python, spec: String) -> PyResult<Parts> {
        self.run(py, move |Loaded { data, settings, audience, .. }, progress| {
            if data.roles().separator.is_some() {
                let all = nabe::MultiLabel::fit(data, &spec.parse()?, settings, progress)?;
                return Ok(parts(&all.readable_by(*audience)));
            }
            let model = nabe::Model::fit(data, &spec.parse()?, settings, progress)?;
            Ok(('|', Vec::new(), vec![Model(model.readable_by(*audience).into())]))
        })
    }

    fn plot(
        &self,
        py: Python,
        kind: String,
        models: Vec<String>,
        x: Option<String>,
        y: Option<String>,
    ) -> PyResult<Picture> {
        self.run(py, move |Loaded { data, settings, audience, .. }, progress| {
            let mut request = nabe_report::Plot::default();
            (request.kind, request.models, request.x, request.y) =
                (kind.parse()?, specs(&models)?, x, y);
            Ok(Picture::new(nabe_report::plot(data, &request, settings, progress)?, *audience))
        })
    }

    fn report(
        &self,
        py: Python,
        of: &Comparison,
        name: String,
        call: String,
        path: PathBuf,
    ) -> PyResult<()> {
        let (comparison, files) = (of.found.clone(), of.files.clone());
        let page = self.run(py, move |Loaded { data, settings, .. }, progress| {
            let previews = |row| files.as_ref()?.preview(row);
            Ok(nabe_report::report_with_previews(
                (data, &previews),
                &comparison,
                &name,
                &call,
                settings,
                progress,
            )?)
        })?;
        Ok(write_file(py, path, self.loaded.audience, page.into())?)
    }
}

#[pymethods]
impl Comparison {
    fn cost_of_export(&self) -> Option<String> {
        self.found.cost_of_export()
    }

    fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(&*self.found)?)
    }

    fn html(&self) -> String {
        nabe_report::comparison_html(&self.found)
    }
}

#[pymethods]
impl Picture {
    fn svg(&self) -> &str {
        self.0.svg()
    }

    fn caption(&self) -> &str {
        self.0.caption()
    }

    fn save(&self, py: Python, path: PathBuf, as_png: bool) -> Result<()> {
        let picture = self.0.clone();
        let bytes = move || if as_png { picture.png() } else { picture.svg().into() };
        write_file(py, path, self.1, run(py, None, move |_| Ok(bytes()))?)
    }
}
