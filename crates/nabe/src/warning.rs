//! Notes about the data that do not stop the work.

use serde::Serialize;

use crate::advice::{Advice, Wording};

/// Something that was guessed, left out or found to be a problem, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// A stable name for this kind of finding, such as `identifier` or `leak`.
    pub code: &'static str,
    /// The column that it concerns, if just one.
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
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self::advising(None, code, Advice::new(message))
    }

    /// A finding about one column.
    pub fn about(column: &str, code: &'static str, message: impl Into<String>) -> Self {
        Self::advising(Some(column), code, Advice::new(message))
    }

    /// A finding whose message suggests options.
    pub fn advising(column: Option<&str>, code: &'static str, advice: Advice) -> Self {
        Self { code, column: column.map(String::from), message: advice.to_string(), advice }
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

    /// For showing to a person: more than a few findings of one kind about columns become one,
    /// which stands where the first did.
    pub fn merged(warnings: &[Self]) -> Vec<Self> {
        const MAX_SEPARATE: usize = 3;
        const MAX_NAMED: usize = 8;
        let mut columns = indexmap::IndexMap::<_, Vec<&str>>::new();
        for warning in warnings {
            columns.entry(warning.code).or_default().extend(warning.column.as_deref());
        }
        let mut merged = Vec::new();
        for warning in warnings {
            let alike = &mut columns[warning.code];
            if warning.column.is_none() || (1..=MAX_SEPARATE).contains(&alike.len()) {
                merged.push(warning.clone());
            } else if let [_, others @ ..] = &std::mem::take(alike)[..] {
                let named = others.iter().take(MAX_NAMED).map(|name| format!("{name:?}"));
                let rest = if others.len() > MAX_NAMED { ", …" } else { "" };
                let named = named.collect::<Vec<_>>().join(", ");
                let likewise = format!(" (likewise {} more columns: {named}{rest})", others.len());
                merged.push(Self {
                    code: warning.code,
                    column: None,
                    message: format!("{}{likewise}", warning.message),
                    advice: warning.advice.clone().text(likewise),
                });
            }
        }
        merged
    }

    pub(crate) fn unlabelled(target: &str, count: usize) -> Option<Self> {
        let rows =
            if count == 1 { "row has no label and is" } else { "rows have no label and are" };
        (count > 0).then(|| Self::about(target, "unlabelled", format!("{count} {rows} left out")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_findings_of_one_kind_become_one_and_a_few_stay_apart() {
        let about =
            |code, count| (0..count).map(move |at| Warning::about(&format!("c{at}"), code, "x"));
        let all =
            about("constant", 12).chain(about("leak", 3)).chain([Warning::new("constant", "y")]);
        let merged = Warning::merged(&Vec::from_iter(all));
        let codes = Vec::from_iter(merged.iter().map(|warning| warning.code));
        assert_eq!(codes, ["constant", "leak", "leak", "leak", "constant"]);
        assert!(merged[0].message.starts_with("x (likewise 11 more columns: \"c1\", \"c2\""));
    }
}
