//! Rows that sum the rows above them. A name alone does not tell, since Total is also a firm.

use crate::Decimal;
use crate::cells::number::Style;

/// A row's label is in one of this many first cells.
pub const LABEL_CELLS: usize = 3;
/// A sum of this many rows is not matched or exceeded by chance.
const MANY: usize = 8;
/// The relative tolerance of a sum, since a total is often taken before its parts are rounded.
const TOLERANCE: f64 = 1e-3;

/// Whether a cell is such as `Total`, `Subtotal:`, `Grand total` or `Total North`.
#[inline]
pub fn is_total(cell: &str) -> bool {
    const WORDS: [&str; 4] = ["total", "totals", "subtotal", "sum"];
    let is_word = |word: &str| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
    (3..=40).contains(&cell.len()) && cell.as_bytes()[0] > b'9' && {
        let mut words = cell.trim_end_matches(':').split([' ', '-']);
        words.next().is_some_and(is_word) || words.next_back().is_some_and(is_word)
    }
}

/// The sums of some rows' numbers, for each column and under each decimal mark.
#[derive(Clone)]
struct Sums {
    rows: usize,
    columns: Vec<[f64; 2]>,
}

impl Sums {
    fn add(&mut self, row: &[[f64; 2]]) {
        self.rows += 1;
        let pairs = self.columns.as_flattened_mut().iter_mut().zip(row.as_flattened());
        pairs.filter(|(_, value)| value.is_finite()).for_each(|(sum, value)| *sum += value);
    }

    /// The count of the row's numbers that stand in this relation to their sum. Zero proves nothing.
    fn count(&self, row: &[[f64; 2]], holds: impl Fn(f64, f64) -> bool) -> usize {
        let in_column = |(sums, values): &(&[f64; 2], &[f64; 2])| {
            (0..2).any(|mark| sums[mark] != 0.0 && holds(values[mark], sums[mark]))
        };
        self.columns.iter().zip(row).filter(in_column).count()
    }
}

/// Returns those of a block's `labelled` rows that are totals, or else the row of one that is as
/// large as a total but matches none. In a block that does not start the file, a total may cover
/// unseen rows.
pub fn find<'a>(
    rows: impl Iterator<Item = impl Iterator<Item = &'a str>>,
    width: usize,
    labelled: &[usize],
    starts_file: bool,
) -> Result<Vec<usize>, usize> {
    let styles =
        [Decimal::Point, Decimal::Comma].map(|decimal| Style { decimal, ..Style::default() });
    let none = Sums { rows: 0, columns: vec![[0.0; 2]; width] };
    // One for each total so far, of the rows since, so that totals may nest.
    let (mut runs, mut totals) = (vec![none.clone()], Vec::new());
    let last = labelled.last().map_or(0, |last| last + 1);
    for (at, cells) in rows.enumerate().take(last) {
        let parse = |cell| styles.each_ref().map(|style| style.parse(cell).unwrap_or(f64::NAN));
        let cells = Vec::from_iter(cells);
        let row = Vec::from_iter(cells.iter().copied().map(parse));
        if labelled.binary_search(&at).is_ok() {
            let numbers = row.iter().filter(|[a, b]| a.abs() > 0.0 || b.abs() > 0.0).count();
            let is_sum = |run: &Sums| {
                let equal = run.count(&row, |value, sum| (value / sum - 1.0).abs() <= TOLERANCE);
                let is_proof = run.rows > 1 || equal > 1 || !totals.is_empty();
                equal > 0 && (run.rows >= MANY || is_proof && 2 * equal >= numbers)
            };
            let latest = &runs[runs.len() - 1];
            let reaches = |share: f64| {
                let larger = latest.count(&row, |value, sum| sum > 0.0 && value > share * sum);
                latest.rows >= MANY && 2 * larger > numbers
            };
            // Rows may have changed since a total was taken, but it still leaves its words out.
            let is_stale = cells.iter().any(|cell| cell.is_empty()) && reaches(0.5);
            let (found, exceeds) = (runs.iter().rposition(is_sum), reaches(0.9));
            if found.is_some() || is_stale || exceeds && !starts_file {
                runs.truncate(found.map_or(runs.len(), |run| run + 1));
                // The first run is for the grand total, and the last few are for nested ones.
                if runs.len() > MANY {
                    runs.remove(1);
                }
                runs.push(none.clone());
                totals.push(at);
                continue;
            }
            if exceeds {
                return Err(at);
            }
        }
        runs.iter_mut().for_each(|run| run.add(&row));
    }
    Ok(totals)
}
