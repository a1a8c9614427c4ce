//! The files that a table's rows came from.

use nabe::table::{Labels, Medium};
use nabe_media::MediaFile;

/// The files of a table's first column of sound or pictures.
#[derive(Clone, Debug)]
pub struct Files {
    /// The column's name.
    pub column: String,
    /// Each row's file, as it was written or as its folder or archive names it.
    pub names: Labels,
    /// Whether the files came as a folder or an archive, so that nothing else names the rows.
    pub are_listed: bool,
    medium: Medium,
    files: Vec<MediaFile>,
}

impl Files {
    pub(super) fn new(
        column: &str,
        medium: Medium,
        names: Labels,
        files: Vec<MediaFile>,
        are_listed: bool,
    ) -> Self {
        Self { column: column.into(), names, are_listed, medium, files }
    }

    /// A row's file name, and a thumbnail or a spectrogram as its width and its RGB pixels.
    pub fn preview(&self, row: usize) -> Option<(String, usize, Vec<u8>)> {
        let file = self.files.get(*self.names.codes().get(row)? as usize)?;
        let preview = file.preview(self.medium).ok()?;
        Some((self.names.get(row)?.to_owned(), preview.width, preview.rgb))
    }

    pub(crate) fn select(&mut self, rows: &[usize]) {
        let codes = rows.iter().map(|&row| self.names.codes()[row]).collect();
        self.names = Labels::new(self.names.values().to_vec(), codes).unwrap_or_default();
    }
}
