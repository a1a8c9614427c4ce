use std::num::NonZero;

use clap::Args;
use console::Style;
use nabe::Model;
use nabe::explanation::{Answer, Effect, Evidence, Explanation, Neighbor};

use crate::failure::{Failure, Result};
use crate::files::load_model;
use crate::page::{Page, percent, row_name, significant};
use crate::query::Query;
use crate::terminal::Terminal;

const MAX_CLASSES: usize = 5;
const MAX_REASONS: usize = 15;
/// The most reasons that are shown for each member of a blend.
const MAX_MEMBER_REASONS: usize = 5;
/// The longest bar, in characters.
const BAR: f64 = 20.0;

#[derive(Args)]
#[command(mut_arg("text", |text| text.action(clap::ArgAction::Set).help("Explain this message, for a model that reads text")))]
#[command(mut_arg("id", |id| id.value_name("VALUE").help("Explain the row of this name").help_heading(None).conflicts_with_all(["row", "text"])))]
pub struct Flags {
    /// Explain this row, counting from 1
    #[arg(long, value_name = "N", conflicts_with = "text")]
    row: Option<NonZero<usize>>,
    /// The column in which --id is looked up [default: the one that named the training rows]
    #[arg(long, value_name = "COL", requires = "id")]
    id_column: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    query: Query,
}

impl Flags {
    pub fn run(self, terminal: &Terminal) -> Result {
        let model = load_model(&self.query.model)?;
        let explanation = &self.explain_row(&model, terminal)?;
        terminal.report(self.json, explanation, |page| {
            page.heading(format!("{} is {}", model.quantity(), outcome(explanation)));
            page.styled(Style::new().dim(), format!("by {}", explanation.spec));
            explanation.decision.iter().for_each(|decision| page.line(decision));
            probabilities(page, explanation);
            reasons(page, explanation, MAX_REASONS);
        })
    }

    fn explain_row(&self, model: &Model, terminal: &Terminal) -> Result<Explanation> {
        let (id, mut options) = (&self.query.reading.id, self.query.unlabelled(model));
        // Here --id is a row's name, not a column.
        options.as_typed.clear();
        if id.is_some() {
            let fix = "--id-column COL, or --row N";
            options.copied.push(Query::name_column(model, self.id_column.as_ref(), fix)?);
        }
        let mut rows = self.query.read(model, &options, terminal)?;
        let row = match (id, self.row) {
            (Some(name), _) => rows.named(name)?,
            (_, Some(row)) => row.get() - 1,
            _ if rows.table.rows() <= 1 => 0,
            _ => {
                return Err(Failure::usage("say which row to explain, with --row N or --id VALUE"));
            }
        };
        rows.with_table(|table| {
            let explanation = model.explain(&table, row)?;
            terminal.notes(&model.predict(&table.select(&[row]), &())?.warnings);
            Ok(explanation)
        })
    }
}

fn answer(answer: &Answer) -> String {
    match answer {
        Answer::Number(amount) => significant(*amount, 5),
        label => label.to_string(),
    }
}

fn outcome(explanation: &Explanation) -> String {
    let prediction = answer(&explanation.prediction);
    match explanation.probabilities.get(&prediction) {
        Some(&probability) => format!("{prediction} ({})", format_probability(probability)),
        None => prediction,
    }
}

/// Formats a probability. Rounding never makes a class look certain or impossible.
fn format_probability(probability: f64) -> String {
    match probability {
        0.0 | 1.0 | 0.001..=0.999 => percent(probability),
        ..0.5 => "<0.1%".to_owned(),
        _ => "99.9%+".to_owned(),
    }
}

fn probabilities(page: &mut Page, explanation: &Explanation) {
    let mut classes = Vec::from_iter(&explanation.probabilities);
    if classes.len() > 2 {
        classes.sort_by(|a, b| b.1.total_cmp(a.1));
        let rows = classes.iter().map(|&(class, &p)| vec![class.clone(), format_probability(p)]);
        page.blank_line();
        page.first_rows(["class", "probability"], rows, MAX_CLASSES, "classes");
    }
}

fn reasons(page: &mut Page, explanation: &Explanation, limit: usize) {
    let Explanation { neighbors, evidence: terms, effects, members, versus, .. } = explanation;
    page.blank_line();
    let has_terms = !terms.is_empty() || !effects.is_empty();
    if let (false, Some(versus)) = (terms.is_empty(), versus) {
        evidence(page, terms, versus, limit);
    } else if has_terms {
        effect_table(page, effects, limit);
    } else if neighbors.is_empty() && members.is_empty() {
        page.line("This model has no reasons to show for a single row.");
    }
    if has_terms && !neighbors.is_empty() {
        page.blank_line();
    }
    if !neighbors.is_empty() {
        neighbor_table(page, neighbors, if has_terms { "weight" } else { "vote" }, limit);
    }
    for member in members {
        let (share, own) = (percent(member.share), &member.reasons);
        page.heading(format!("{share} of the blend: {} says {}", own.spec, outcome(own)));
        reasons(page, own, if members.len() > 1 { MAX_MEMBER_REASONS } else { limit });
    }
}

fn neighbor_table(page: &mut Page, neighbors: &[Neighbor], weight: &str, limit: usize) {
    let row = |neighbor: &Neighbor| {
        let differences = neighbor.differences.iter().take(2).map(|difference| {
            format!("{} {} → {}", difference.column, difference.query, difference.neighbor)
        });
        vec![
            row_name(neighbor.index, neighbor.id.as_deref()),
            answer(&neighbor.label),
            significant(neighbor.distance, 3),
            percent(neighbor.weight),
            Vec::from_iter(differences).join(", "),
        ]
    };
    let header =
        ["neighbour", "label", "distance", weight, "differs most in (this row → neighbour)"];
    page.first_rows(header, neighbors.iter().map(row), limit, "neighbours");
}

/// A feature, any value that it has, and what it adds.
type Term<'a> = (&'a String, &'a Option<String>, f64);

/// The lines for `terms`, and their total. Terms that are left off are summed in one line, so that
/// the column still adds up.
fn summed(terms: &[Term], limit: usize) -> (Vec<(String, f64)>, f64) {
    let sum = |terms: &[Term]| terms.iter().map(|term| term.2).sum::<f64>();
    let (shown, rest) = terms.split_at(if terms.len() > limit + 1 { limit } else { terms.len() });
    let line = |&(feature, value, amount): &Term| match value {
        Some(value) => (format!("{feature} = {value}"), amount),
        None => (feature.clone(), amount),
    };
    let others = (!rest.is_empty()).then(|| (format!("{} others", rest.len()), sum(rest)));
    (shown.iter().map(line).chain(others).collect(), sum(terms))
}

fn effect_table(page: &mut Page, effects: &[Effect], limit: usize) {
    let terms = Vec::from_iter(effects.iter().map(|it| (&it.feature, &it.value, it.amount)));
    let (lines, total) = summed(&terms, limit);
    // A sum has one digit more than a term.
    let digits = |at| if at == limit && effects.len() > limit + 1 { 5 } else { 4 };
    let row = |(at, (name, amount))| vec![name, significant(amount, digits(at))];
    let total = vec!["total".into(), significant(total, 5)];
    page.table(["", "adds"], lines.into_iter().enumerate().map(row).chain([total]));
}

fn evidence(page: &mut Page, terms: &[Evidence], [winner, rival]: &[String; 2], limit: usize) {
    let terms = Vec::from_iter(terms.iter().map(|it| (&it.feature, &it.value, it.log_odds)));
    let (lines, total) = summed(&terms, limit);
    let longest =
        lines.iter().map(|line| line.1.abs()).filter(|odds| odds.is_finite()).fold(1.0, f64::max);
    let row = |(name, odds): (String, f64)| {
        let (style, side) =
            if odds < 0.0 { (Style::new().yellow(), rival) } else { (Style::new(), winner) };
        let bar = "█".repeat((BAR * odds.abs() / longest).min(BAR).round() as usize);
        let side = if odds == 0.0 { String::new() } else { side.clone() };
        (style, vec![name, format!("{odds:.2}"), side, bar])
    };
    let total = (Style::new().bold(), vec!["total".into(), format!("{total:.2}")]);
    page.line(format!("Evidence for {winner} against {rival}"));
    page.styled_table(["", "log odds", "favours", ""], lines.into_iter().map(row).chain([total]));
}
