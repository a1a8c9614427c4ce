//! Notes about the data that do not stop the work.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::advice::{Advice, Wording};

/// The importance of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// The finding reports a guess, or suggests an improvement.
    Note,
    /// A score or a prediction may mislead.
    Warning,
}

/// The kind of a finding. It displays in kebab case, as JSON has it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Display, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// A column that the model reads is not in the table.
    Absent,
    /// A column was read as files, or their sound was cut to the band that all of them have.
    Media,
    /// A file of sound lacks some of the band that the model hears.
    Narrowband,
    /// A file of sound or a picture cannot be decoded, and is left out.
    Undecodable,
    /// Times were read as seconds.
    Clock,
    /// Whole numbers look like codes.
    Code,
    /// A column has one value, and is left out.
    Constant,
    /// The nearest row is hardly nearer than any other.
    Contrast,
    /// The costs call for another metric.
    Cost,
    /// A column was read as dates.
    Date,
    /// The delimiter was guessed.
    Delimiter,
    /// Two columns say nearly the same.
    Dependent,
    /// Many labels disagree with the other rows.
    Doubtful,
    /// Many of a column's numbers lie far outside its training range.
    Drift,
    /// Rows are copies or near copies.
    Duplicates,
    /// A column that training had filled is empty.
    Empty,
    /// Dates lie far from the training period.
    Far,
    /// Lines after the table were skipped.
    Footer,
    /// The file's format was guessed.
    Format,
    /// A column names groups of rows.
    Group,
    /// The header was guessed.
    Header,
    /// A column names the rows, and is left out.
    Identifier,
    /// One class is far more common than another.
    Imbalance,
    /// A column says nothing about the target.
    Irrelevant,
    /// An update kept the bins that training chose.
    Kept,
    /// Columns give the target away.
    Leak,
    /// The target looks like names.
    ManyClasses,
    /// Some spellings were taken as missing.
    Missing,
    /// A column mixes numbers and words.
    Mixed,
    /// Cells with units or marks were read as numbers.
    Number,
    /// A column tells the time.
    Order,
    /// A column got another name.
    Renamed,
    /// The sheet was guessed.
    Sheet,
    /// A model or a part of the input was passed over.
    Skipped,
    /// There are few rows, in all or of one class.
    SmallSample,
    /// Spellings of one value were merged.
    Spelling,
    /// Cells beside the table were left out.
    Stray,
    /// The target was guessed.
    Target,
    /// The task was guessed.
    Task,
    /// A column was read as text.
    Text,
    /// Lines before the table were skipped.
    Title,
    /// A row of totals was left out.
    Total,
    /// A correction was not checked.
    Unchecked,
    /// A correction did not change the prediction.
    Uncorrected,
    /// Some missing cells could not be filled.
    Unfilled,
    /// Rows without a label were left out.
    Unlabelled,
    /// A value or class was not in the training rows.
    Unseen,
    /// A target lies far beyond all the others.
    Wild,
}

impl Code {
    /// The code's stable name, such as `small-sample`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The severity of findings of this kind.
    pub fn severity(self) -> Severity {
        use self::Code::*;
        match self {
            Drift | Duplicates | Empty | Far | Group | Imbalance | Leak | ManyClasses | Mixed
            | Order | Narrowband | SmallSample | Undecodable | Wild => Severity::Warning,
            _ => Severity::Note,
        }
    }
}

/// Something that was guessed, left out or found to be a problem, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of finding.
    pub code: Code,
    /// The severity of the finding's code.
    pub severity: Severity,
    /// The column that the finding concerns, if there is just one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The finding and the next step, for a person.
    pub message: String,
    /// The message before a front end has formatted its options.
    #[serde(skip)]
    advice: Advice,
}

impl Warning {
    /// A finding about the data as a whole.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self::advising(None, code, Advice::new(message))
    }

    /// A finding about one column.
    pub fn about(column: &str, code: Code, message: impl Into<String>) -> Self {
        Self::advising(Some(column), code, Advice::new(message))
    }

    /// A finding whose message suggests options.
    pub fn advising(column: Option<&str>, code: Code, advice: Advice) -> Self {
        Self {
            code,
            severity: code.severity(),
            column: column.map(String::from),
            message: advice.to_string(),
            advice,
        }
    }

    /// The message, with its options as structured data.
    pub fn advice(&self) -> &Advice {
        &self.advice
    }

    /// Writes the options in each message as a front end's users type them.
    pub fn reword(warnings: &mut [Self], wording: Wording) {
        for warning in warnings {
            warning.message = warning.advice.worded(wording);
        }
    }

    /// Merges findings for display: more than a few of one kind about columns become one, which
    /// stands where the first did.
    pub fn merged(warnings: &[Self]) -> Vec<Self> {
        const MAX_SEPARATE: usize = 3;
        const MAX_NAMED: usize = 8;
        let mut columns = indexmap::IndexMap::<_, Vec<&str>>::new();
        for warning in warnings {
            columns.entry(warning.code).or_default().extend(warning.column.as_deref());
        }
        let mut merged = Vec::new();
        for warning in warnings {
            let alike = &mut columns[&warning.code];
            if warning.column.is_none() || (1..=MAX_SEPARATE).contains(&alike.len()) {
                merged.push(warning.clone());
            } else if let [_, others @ ..] = &std::mem::take(alike)[..] {
                let named = others.iter().take(MAX_NAMED).map(|name| format!("{name:?}"));
                let rest = if others.len() > MAX_NAMED { ", …" } else { "" };
                let named = named.collect::<Vec<_>>().join(", ");
                let likewise = format!(" (likewise {} more columns: {named}{rest})", others.len());
                merged.push(Self {
                    column: None,
                    message: format!("{}{likewise}", warning.message),
                    advice: warning.advice.clone().text(likewise),
                    ..*warning
                });
            }
        }
        merged
    }

    #[doc(hidden)]
    pub fn unlabelled(target: &str, count: usize) -> Option<Self> {
        let rows =
            if count == 1 { "row has no label and is" } else { "rows have no label and are" };
        (count > 0)
            .then(|| Self::about(target, Code::Unlabelled, format!("{count} {rows} left out")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_findings_of_one_kind_become_one_and_a_few_stay_apart() {
        let about =
            |code, count| (0..count).map(move |at| Warning::about(&format!("c{at}"), code, "x"));
        let all = about(Code::Constant, 12)
            .chain(about(Code::Leak, 3))
            .chain([Warning::new(Code::Constant, "y")]);
        let merged = Warning::merged(&Vec::from_iter(all));
        let codes = Vec::from_iter(merged.iter().map(|warning| warning.code));
        assert_eq!(codes, [Code::Constant, Code::Leak, Code::Leak, Code::Leak, Code::Constant]);
        assert!(merged[0].message.starts_with("x (likewise 11 more columns: \"c1\", \"c2\""));
    }
}
