//! High-cardinality categories, searched without a coordinate for each value.
//!
//! A query differs from nearly every row in such a column, and by the same amount. So the rows'
//! rare values are pooled under one code and a query's under another, which gives every distance
//! exactly, except to the few rows that share a rare value with the query. Those are nearer than
//! they seem, and are looked up and measured one by one.

use nabe_core::features::{Points, UNSEEN};

use super::dense::MAX_INDICATORS;

/// A value is rare if at most this many rows have it. A commoner one fills any tuned k by itself.
const MAX_ROWS: usize = 256;
const RARE_IN_QUERY: u32 = 0;
const RARE_IN_ROW: u32 = 1;

pub(crate) struct RareValues {
    columns: Vec<Column>,
    /// The indexed rows with their rare values pooled.
    pub rows: Points,
}

struct Column {
    position: usize,
    /// Each value's code after pooling.
    codes: Vec<u32>,
    /// The rows of each rare value; empty for a common one.
    rows: Vec<Vec<u32>>,
}

impl Column {
    fn new(points: &Points, position: usize) -> Option<Self> {
        let values = points.cardinality(position);
        if values <= MAX_INDICATORS {
            return None;
        }
        let mut rows = vec![Vec::new(); values as usize];
        let cells = (0..).zip(points.codes_in(position)).filter(|&(_, code)| code < UNSEEN);
        cells.for_each(|(row, code)| rows[code as usize].push(row));
        let mut common = RARE_IN_ROW;
        let recode = |rows: &mut Vec<u32>| {
            if rows.len() <= MAX_ROWS {
                return RARE_IN_ROW;
            }
            *rows = Vec::new();
            common += 1;
            common
        };
        Some(Self { position, codes: rows.iter_mut().map(recode).collect(), rows })
    }
}

impl RareValues {
    pub fn pools(&self, category: usize) -> bool {
        self.columns.iter().any(|column| column.position == category)
    }

    /// Finds the rare values. Returns `None` unless some category has too many values for one
    /// coordinate each.
    pub fn find(points: &Points) -> Option<Self> {
        let columns =
            Vec::from_iter((0..points.category_columns).filter_map(|at| Column::new(points, at)));
        (!columns.is_empty()).then(|| Self { rows: pooled(&columns, points, RARE_IN_ROW), columns })
    }

    pub fn pool_queries(&self, queries: &Points) -> Points {
        pooled(&self.columns, queries, RARE_IN_QUERY)
    }

    /// The rows that share a rare value with a query, ascending.
    pub fn rows_sharing(&self, queries: &Points, query: usize) -> Vec<u32> {
        let codes = queries.codes_of(query);
        let lists = self.columns.iter().map(|it| it.rows.get(codes[it.position] as usize));
        let mut rows = Vec::from_iter(lists.flatten().flatten().copied());
        rows.sort_unstable();
        rows.dedup();
        rows
    }
}

fn pooled(columns: &[Column], points: &Points, rare: u32) -> Points {
    let mut codes = points.codes.to_vec();
    for row in codes.chunks_exact_mut(points.category_columns) {
        for column in columns {
            let code = &mut row[column.position];
            *code = match column.codes.get(*code as usize) {
                None if *code >= UNSEEN => *code,
                None | Some(&RARE_IN_ROW) => rare,
                Some(&common) => common,
            };
        }
    }
    Points { codes: codes.into(), ..points.clone() }
}
