//! Filters messages with naive Bayes, and shows the words that decide.

use nabe::NaiveBayesParams;
use nabe::table::{Cells, Column, Table};

fn messages(texts: &[&str]) -> nabe::Result<Table> {
    Table::new(vec![Column::new("text", Cells::Text(texts.iter().map(Some).collect()))])
}

fn main() -> nabe::Result<()> {
    let mail =
        messages(&["win a free prize", "free money now", "lunch at noon", "notes from lunch"])?;
    let model = NaiveBayesParams::multinomial().fit(&mail, &["spam", "spam", "ham", "ham"])?;

    let reasons = model.explain(&messages(&["a free lunch prize"])?, 0)?;
    println!("{}", reasons.prediction);
    for evidence in reasons.evidence {
        println!("  {:+.2} {}", evidence.log_odds, evidence.feature);
    }
    Ok(())
}
