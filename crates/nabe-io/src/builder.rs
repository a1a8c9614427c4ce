//! Joins the blocks of one column.

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use nabe::table::{Cells, Folding, Kind, Labels, MISSING, Matrix, SparseMatrix, Values};

/// A column that grows block by block.
#[derive(Default)]
pub struct ColumnBuilder {
    kind: Option<Kind>,
    rows: usize,
    width: usize,
    /// The cells, or for strings the number that each distinct one stands for.
    doubles: Vec<f64>,
    singles: Vec<f32>,
    /// The codes of strings, or the columns of sparse entries.
    codes: Vec<u32>,
    ends: Vec<usize>,
    strings: IndexSet<String, foldhash::fast::RandomState>,
    string_bytes: usize,
}

impl ColumnBuilder {
    pub fn push(&mut self, cells: &Cells, spellings: Option<&mut Spellings>) -> nabe::Result<()> {
        let same_width = match cells {
            Cells::Vectors(matrix) => self.kind.is_none() || self.width == matrix.width(),
            _ => true,
        };
        if *self.kind.get_or_insert(cells.kind()) != cells.kind() || !same_width {
            return Err(nabe::Error::Shape("a column changes its kind or width here".into()));
        }
        self.rows += cells.rows();
        match cells {
            Cells::Numbers(values) | Cells::Dates(values) => self.doubles.extend(values),
            Cells::Categories(labels) => {
                self.push_labels(labels, Some(labels.numbers()), spellings)
            }
            Cells::Text(labels) => self.push_labels(labels, None, None),
            Cells::Vectors(matrix) => self.push_vectors(matrix),
            Cells::Sparse(matrix) => {
                self.width = self.width.max(matrix.width());
                for (columns, values) in (0..matrix.rows()).map(|row| matrix.row(row)) {
                    self.codes.extend(columns);
                    self.doubles.extend(values);
                    self.ends.push(self.codes.len());
                }
            }
            _ => unreachable!("the readers make no other kind"),
        }
        Ok(())
    }

    fn push_labels(
        &mut self,
        labels: &Labels,
        numbers: Option<Vec<f64>>,
        mut spellings: Option<&mut Spellings>,
    ) {
        let recode = |(position, value): (usize, &String)| {
            if let Some(code) = self.strings.get_index_of(value) {
                return code as u32;
            }
            let value = spellings.as_mut().map_or_else(|| value.clone(), |all| all.first(value));
            let length = value.len();
            let (code, new) = self.strings.insert_full(value);
            if new {
                self.string_bytes += length + 2 * size_of::<String>();
                self.doubles.extend(numbers.as_ref().map(|numbers| numbers[position]));
            }
            code as u32
        };
        let codes: Vec<u32> = labels.values().iter().enumerate().map(recode).collect();
        let recoded = |&code: &u32| codes.get(code as usize).copied().unwrap_or(MISSING);
        self.codes.extend(labels.codes().iter().map(recoded));
    }

    fn push_vectors(&mut self, matrix: &Matrix) {
        self.width = matrix.width();
        match matrix.values() {
            Values::F32(values) if self.doubles.is_empty() => self.singles.extend(values),
            Values::F32(values) => self.doubles.extend(values.iter().copied().map(f64::from)),
            Values::F64(values) => {
                self.doubles.extend(std::mem::take(&mut self.singles).into_iter().map(f64::from));
                self.doubles.extend(values);
            }
        }
    }

    /// The bytes of memory that the column holds.
    pub fn bytes(&self) -> usize {
        8 * (self.doubles.len() + self.ends.len())
            + 4 * (self.singles.len() + self.codes.len())
            + self.string_bytes
    }

    pub fn finish(mut self) -> nabe::Result<Cells> {
        self.doubles.shrink_to_fit();
        self.singles.shrink_to_fit();
        let Self { kind, rows, width, doubles, singles, codes, mut ends, strings, .. } = self;
        let labels = |codes| Labels::new(strings.into_iter().collect(), codes);
        Ok(match kind {
            Some(Kind::Date) => Cells::Dates(doubles),
            Some(Kind::Category) => Cells::Categories(labels(codes)?.with_numbers(doubles)?),
            Some(Kind::Text) => Cells::Text(labels(codes)?),
            Some(Kind::Vector) if singles.is_empty() => {
                Cells::Vectors(Matrix::from_f64(doubles, rows, width)?)
            }
            Some(Kind::Vector) => Cells::Vectors(Matrix::from_f32(singles, rows, width)?),
            Some(Kind::Sparse) => {
                ends.insert(0, 0);
                Cells::Sparse(SparseMatrix::new(width, ends, codes, doubles)?)
            }
            _ => Cells::Numbers(doubles),
        })
    }
}

/// The first spelling of each of a column's values, kept from batch to batch.
pub struct Spellings {
    folding: Folding,
    /// Values that are never respelled.
    known: HashSet<String>,
    first: HashMap<String, String>,
    /// The first value that was respelled, and what it became.
    pub example: Option<(String, String)>,
}

impl Spellings {
    /// A column with more values than this holds names, and must not grow a stream's memory.
    const REMEMBERED: usize = 100_000;

    pub fn new(folding: Folding, known: &[String]) -> Self {
        let known = known.iter().cloned().collect();
        Self { folding, known, first: HashMap::default(), example: None }
    }

    fn first(&mut self, value: &str) -> String {
        if self.known.contains(value) {
            return value.to_owned();
        }
        let key = self.folding.key(value);
        let Some(first) = self.first.get(&key) else {
            if self.first.len() < Self::REMEMBERED {
                self.first.insert(key, value.to_owned());
            }
            return value.to_owned();
        };
        if first != value {
            self.example.get_or_insert_with(|| (value.to_owned(), first.clone()));
        }
        first.clone()
    }
}
