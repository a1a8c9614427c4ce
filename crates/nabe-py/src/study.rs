//! `compare`, `audit` and the pictures, on data that is read as the command reads it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use nabe::table::{Cells, Column, Kind, Table};
use nabe::{Progress, Roles, Settings, Spec, Warning};
use nabe_io::{Data, Decimal, FILE_WEIGHTS, Options};
use pyo3::prelude::*;
use serde::Deserialize;

use crate::error::{Result, refusal};
use crate::model::Model;
use crate::work::run;
use crate::{options, table};

/// What a caller can tell the reader.
#[derive(Deserialize)]
struct Reading {
    delimiter: Option<char>,
    decimal: Option<char>,
    header: Option<bool>,
    skip: Option<usize>,
    sheet: Option<String>,
    missing: Option<Vec<String>>,
    encoding: Option<String>,
    types: BTreeMap<String, Kind>,
}

impl Reading {
    fn options(self, roles: &Roles) -> Result<Options> {
        let mut options = Options::default();
        options.delimiter = self.delimiter.map(u8::try_from).transpose().map_err(refusal)?;
        options.decimal = match self.decimal {
            None => None,
            Some('.') => Some(Decimal::Point),
            Some(',') => Some(Decimal::Comma),
            Some(mark) => return Err(refusal(format!("decimal is \".\" or \",\", not {mark:?}"))),
        };
        (options.header, options.skip, options.sheet) = (self.header, self.skip, self.sheet);
        (options.missing, options.encoding) = (self.missing, self.encoding);
        options.types = self.types.into_iter().collect();
        (options.target, options.ignored) = (roles.target.clone(), roles.ignore.clone());
        options.as_typed = roles.id.iter().chain(&roles.group).cloned().collect();
        options.reserved = roles.weight.iter().chain(&roles.order).cloned().collect();
        Ok(options)
    }
}

enum Source {
    Path(PathBuf),
    Columns(Table),
}

impl Source {
    fn new(data: &Bound<PyAny>) -> Result<Self> {
        data.extract().map(Self::Path).or_else(|_| table::read(data).map(Self::Columns))
    }

    fn read(self, options: &Options) -> Result<Data> {
        let is_matrix =
            |column: &Column| matches!(column.cells.kind(), Kind::Vector | Kind::Sparse);
        match self {
            Self::Path(path) => Ok(nabe_io::read(path, options)?),
            Self::Columns(table) if table.column(Table::ARRAY).is_ok_and(is_matrix) => {
                let mut data = Data::default();
                (data.table, data.target) = (table, options.target.clone());
                Ok(data)
            }
            Self::Columns(table) => table::reread(table, options),
        }
    }
}

struct Study {
    data: nabe::Dataset,
    options: Options,
    /// The reader's notes.
    notes: Vec<Warning>,
    settings: Settings,
}

/// Labelled rows, with the settings under which they are studied.
#[pyclass(frozen, module = "nabe._core")]
pub struct Dataset {
    study: Arc<Study>,
    n_jobs: Option<isize>,
}

#[pyclass(frozen, module = "nabe._core")]
pub struct Comparison(Arc<nabe::Comparison>);

#[pyclass(frozen, module = "nabe._core")]
pub struct Picture(Arc<nabe_report::Picture>);

impl Dataset {
    fn run<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Study, &dyn Progress) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let study = self.study.clone();
        run(py, self.n_jobs, move |progress| work(&study, progress))
    }
}

fn with_weights(table: Table, weights: Option<Vec<f64>>) -> Result<Table> {
    let mut columns = table.into_columns();
    columns.extend(weights.map(|weights| Column::new(FILE_WEIGHTS, Cells::Numbers(weights))));
    Ok(Table::new(columns)?)
}

fn specs(texts: &[String]) -> nabe::Result<Vec<Spec>> {
    texts.iter().map(|text| text.parse()).collect()
}

#[pymethods]
impl Dataset {
    /// `choices` is one JSON object with the roles, the settings and the reader's options.
    #[new]
    fn new(data: &Bound<PyAny>, choices: &str, n_jobs: Option<isize>) -> Result<Self> {
        let (source, settings) = (Source::new(data)?, options::settings(choices)?);
        let mut roles: Roles = options::over_default(choices)?;
        let mut options = serde_json::from_str::<Reading>(choices)?.options(&roles)?;
        roles.stated = options.types.iter().map(|(name, _)| name.clone()).collect();
        run(data.py(), n_jobs, move |_| {
            let Data { table, target, weights, warnings: notes, .. } = source.read(&options)?;
            roles.target_is_guess = options.target.is_none();
            roles.target = Some(target.ok_or_else(|| refusal("the data has no labels"))?);
            roles.weight = roles.weight.or(weights.is_some().then(|| FILE_WEIGHTS.into()));
            options.target.clone_from(&roles.target);
            let data = nabe::Dataset::new(with_weights(table, weights)?, &roles)?;
            Ok(Self { study: Study { data, options, notes, settings }.into(), n_jobs })
        })
    }

    fn compare(
        &self,
        py: Python,
        models: Vec<String>,
        test: Option<&Bound<PyAny>>,
    ) -> Result<Comparison> {
        let (specs, test) = (specs(&models)?, test.map(Source::new).transpose()?);
        self.run(py, move |Study { data, options, notes, settings }, progress| {
            let mut options = options.clone();
            options.expected = Some(data.features().into_iter().map(Into::into).collect());
            let test = test.map(|source| source.read(&options)).transpose()?;
            let test = test.map(|test| with_weights(test.table, test.weights)).transpose()?;
            let mut comparison = nabe::compare(data, &specs, test, settings, progress)?;
            comparison.warnings.splice(..0, notes.iter().cloned());
            Ok(Comparison(comparison.into()))
        })
    }

    /// As JSON and as HTML.
    fn audit(&self, py: Python) -> Result<(String, String)> {
        self.run(py, |Study { data, notes, settings, .. }, progress| {
            let mut audit = nabe::audit(data, settings, progress)?;
            audit.warnings.splice(..0, notes.iter().cloned());
            Ok((serde_json::to_string(&audit)?, nabe_report::audit_html(&audit)))
        })
    }

    fn bayes_error(&self, py: Python) -> Result<(f64, f64)> {
        self.run(py, |study, progress| {
            let range = nabe::bayes_error(&study.data, &study.settings, progress)?;
            Ok((range.lower, range.upper))
        })
    }

    fn fit(&self, py: Python, spec: &str) -> Result<Model> {
        let spec = spec.parse()?;
        self.run(py, move |study, progress| {
            Ok(Model(nabe::Model::fit(&study.data, &spec, &study.settings, progress)?.into()))
        })
    }

    fn plot(
        &self,
        py: Python,
        kind: &str,
        models: Vec<String>,
        x: Option<String>,
        y: Option<String>,
    ) -> Result<Picture> {
        let mut request = nabe_report::Plot::default();
        (request.kind, request.models, request.x, request.y) =
            (kind.parse()?, specs(&models)?, x, y);
        self.run(py, move |study, progress| {
            Ok(Picture(nabe_report::plot(&study.data, &request, &study.settings, progress)?.into()))
        })
    }

    fn report(&self, py: Python, of: &Comparison, name: String, call: String) -> Result<String> {
        let comparison = of.0.clone();
        self.run(py, move |Study { data, settings, .. }, progress| {
            Ok(nabe_report::report(data, &comparison, &name, &call, settings, progress)?)
        })
    }
}

#[pymethods]
impl Comparison {
    fn json(&self) -> Result<String> {
        Ok(serde_json::to_string(&*self.0)?)
    }

    fn html(&self) -> String {
        nabe_report::comparison_html(&self.0)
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

    fn png(&self, py: Python) -> Result<Vec<u8>> {
        let picture = self.0.clone();
        run(py, None, move |_| Ok(picture.png()))
    }
}
