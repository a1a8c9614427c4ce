use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use nabe::Spec;
use nabe_report::{Kind, Plot};

use crate::failure::{About, Result};
use crate::files::PictureFile;
use crate::terminal::Terminal;
use crate::training::Training;

#[derive(Args)]
pub struct Flags {
    /// Write to this .svg or .png file, or - for SVG on standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What to draw
    #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Kind::NAMES).try_map(|name| name.parse::<Kind>()))]
    kind: Kind,
    /// A model to draw, such as knn:k=5; repeat it for more [default: those that suit the kind]
    #[arg(long, value_name = "SPEC")]
    model: Vec<Spec>,
    /// The column along the bottom [default: the most relevant, or a projection]
    #[arg(long, value_name = "COL")]
    x: Option<String>,
    /// The column up the side
    #[arg(long, value_name = "COL")]
    y: Option<String>,
    #[command(flatten)]
    training: Training,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let file = PictureFile::new(&self.output, self.training.inputs())?;
        let settings = self.training.learning.settings()?;
        let (data, _) = self.training.dataset(terminal)?;
        terminal.notes(data.warnings());

        let mut plot = Plot::default();
        (plot.kind, plot.models, plot.x, plot.y) = (self.kind, self.model, self.x, self.y);
        terminal.working("drawing");
        let picture =
            nabe_report::plot(&data, &plot, &settings, terminal).about(&self.training.place())?;
        file.save(&picture, terminal)
    }
}
