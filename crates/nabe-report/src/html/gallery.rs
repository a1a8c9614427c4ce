//! Thumbnails or spectrograms of the files on which the best model was most wrong.

use base64::prelude::*;
use maud::{Markup, html};
use nabe::table::printable;
use nabe::{Comparison, Dataset};

use crate::draw::text;

const MAX_FILES: usize = 12;

/// Takes a scored row's position among the rows that were read. Gives its file's name, and a small
/// picture of it as a width and RGB pixels.
pub type Previews<'a> = &'a dyn Fn(usize) -> Option<(String, usize, Vec<u8>)>;

fn data_address(width: usize, rgb: &[u8]) -> Option<String> {
    let mut bytes = Vec::new();
    let mut encoder =
        png::Encoder::new(&mut bytes, width as u32, rgb.len().checked_div(3 * width)? as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().ok()?.write_image_data(rgb).ok()?;
    Some(format!("data:image/png;base64,{}", BASE64_STANDARD.encode(bytes)))
}

pub fn worst_mistakes(data: &Dataset, comparison: &Comparison, previews: Previews) -> Markup {
    let (held_out, classes) = (&comparison.models[0].held_out, &comparison.evaluation.classes);
    let width = data.classes().len().max(1);
    let mistake = |(at, output): (usize, &[f64])| {
        let (truth, decision) = (held_out.targets[at], held_out.decisions[at]);
        if classes.is_empty() {
            let [truth_text, answer] = [truth, output[0]].map(|it| format!("{it:.3}"));
            return Some((
                (truth - output[0]).abs(),
                at,
                format!("{truth_text}, predicted as {answer}"),
            ));
        }
        let (label, answer) = (classes.get(truth as usize)?, classes.get(decision)?);
        let caption = format!("{label}, taken for {answer} ({})", text::percent(output[decision]));
        let lead = output[decision] - output.get(truth as usize).unwrap_or(&0.0);
        (label != answer).then_some((lead, at, caption))
    };
    let mut mistakes =
        Vec::from_iter(held_out.outputs.chunks_exact(width).enumerate().filter_map(mistake));
    mistakes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let card = |(_, at, caption): &(f64, usize, String)| {
        let row = held_out.rows[*at];
        let (name, width, rgb) =
            previews(if comparison.folds.is_some() { data.origins()[row] } else { row })?;
        Some(html! {
            li {
                img src=(data_address(width, &rgb)?) alt="";
                (printable(caption)) br; span.aside { (printable(&name)) }
            }
        })
    };
    let cards = Vec::from_iter(mistakes.iter().take(MAX_FILES).filter_map(card));
    html! {
        @if !cards.is_empty() {
            h2 { "Worst mistakes of " (printable(&comparison.best)) }
            ul.gallery { @for card in cards { (card) } }
        }
    }
}
