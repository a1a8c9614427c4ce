//! What `inspect` shows of an index.

use nabe::{Index, Progress};
use serde::Serialize;

use crate::page::{Page, counted, percent};

/// The neighbours that a recall is reported for.
const K: usize = 10;

#[derive(Serialize)]
pub struct Overview {
    rows: usize,
    width: Option<usize>,
    distance: String,
    recall: f64,
    measured_recall: f64,
    compact: bool,
    graph: bool,
    /// The types in which vectors are held.
    types: Vec<&'static str>,
    ids: &'static str,
    id_column: Option<String>,
    fields: Vec<FieldOverview>,
}

#[derive(Serialize)]
struct FieldOverview {
    name: String,
    kind: String,
}

impl Overview {
    pub fn of(index: &Index, progress: &dyn Progress) -> nabe::Result<Self> {
        let (measured_recall, state) = (index.measured_recall(K, progress)?, index.state());
        let field =
            |field: nabe::Field| FieldOverview { name: field.name, kind: field.kind.to_string() };
        Ok(Self {
            rows: index.len(),
            width: index.width(),
            distance: index.metric().to_string(),
            recall: index.recall(),
            measured_recall,
            compact: index.is_compact(),
            graph: state.has_graph(),
            types: state.element_types(),
            ids: if state.has_string_ids { "string" } else { "integer" },
            id_column: state.id_column.clone(),
            fields: index.fields().into_iter().map(field).collect(),
        })
    }

    pub fn render(&self, page: &mut Page) {
        let width =
            self.width.map(|width| format!(" of {}", counted(width, "number"))).unwrap_or_default();
        page.heading(format!("An index of {}{width}", counted(self.rows, "vector")));
        page.line(format!("Distance: {}", self.distance));
        page.line(match self.recall {
            1.0 => "Recall: exact".into(),
            stated => format!(
                "Recall: {} stated, {} measured at k = {K}",
                percent(stated),
                percent(self.measured_recall)
            ),
        });
        if self.graph {
            page.line("Single queries walk a graph");
        }
        if !self.types.is_empty() {
            page.line(format!("Held as: {}", self.types.join(", ")));
        }
        let column =
            self.id_column.as_ref().map(|name| format!(", from {name}")).unwrap_or_default();
        page.line(format!("Ids: {}s{column}", self.ids));
        if !self.fields.is_empty() {
            page.blank_line();
            page.table(
                ["field", "kind"],
                self.fields.iter().map(|it| vec![it.name.clone(), it.kind.clone()]),
            );
        }
    }
}
