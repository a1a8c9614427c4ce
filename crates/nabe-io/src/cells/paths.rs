//! Whether a column is to become numbers: paths of sound or pictures, or text for an encoder.

use nabe::Code;
use nabe::table::{Kind, Medium, Recipe};
use nabe_media::medium_of_name;

use super::guess::{ColumnSample, nearly_all};
use crate::block::Declared;

/// Only this many files are looked for. A table of features often names files that it has no need
/// of.
const PROBES: usize = 20;

impl ColumnSample<'_> {
    /// The recipe that the column must follow.
    pub(super) fn recipe(&self) -> Option<&Recipe> {
        self.options.recipes().find(|it| it.0 == self.head.name).map(|it| it.1)
    }

    /// The column's medium, if its cells are paths of sound or pictures.
    pub(super) fn files(&mut self) -> Option<Medium> {
        let trained = self.recipe();
        match (&self.head.declared, self.wanted.kind()) {
            _ if self.wanted.target || self.wanted.ignored => return None,
            (Declared::Vector, _) => return None,
            (&Declared::Files(medium), _) => return Some(medium),
            _ if trained.is_some() => {
                return trained.map(|it| it.medium).filter(|&it| it != Medium::Text);
            }
            (_, Some(Kind::Audio)) => return Some(Medium::Audio),
            (_, Some(Kind::Image)) => return Some(Medium::Image),
            _ if self.wanted.is_named()
                || self.options.keeps_original
                || self.options.keeps_paths =>
            {
                return None;
            }
            _ => {}
        }
        let medium = medium_of_name(self.cells().next()?.as_ref())?;
        let alike =
            self.cells().filter(|cell| medium_of_name(cell.as_ref()) == Some(medium)).count();
        let (table, probes) = (self.blocks[0].places.get(0), self.cells().take(PROBES));
        let found = probes.clone().filter(|cell| table.beside(cell).is_file()).count();
        if !nearly_all(alike, self.cells().count()) || 2 * found <= probes.count() {
            return None;
        }
        let what = if medium == Medium::Audio { "sound" } else { "pictures" };
        self.note_guess(Code::Media, format!("read as files of {what}"), Kind::Category);
        Some(medium)
    }

    /// Whether an encoder may take the column, if it is read as text.
    pub(super) fn is_encoded(&self) -> bool {
        let is_new = self.options.expected.is_none() && self.options.drawn.is_none();
        self.recipe().is_some()
            || is_new
                && self.options.encoder.is_some()
                && !self.wanted.ignored
                && !self.wanted.group
    }
}
