//! The library's advice, in the terms of the Python function or class that was called.

use nabe::advice::{Advice, OptionName, Suggestion};
use pyo3::prelude::*;

/// What the user called, which determines the arguments that advice can suggest.
#[derive(Clone, Copy)]
pub enum Caller {
    /// A method of an estimator, which takes `X` and `y` as they are.
    Estimator,
    /// `compare`, `audit`, `plot` or `bayes_error`.
    Function { name: &'static str, reads_file: bool },
}

impl Caller {
    pub fn reads_file(self) -> bool {
        matches!(self, Self::Function { reads_file: true, .. })
    }

    pub fn word(self, suggestion: &Suggestion) -> String {
        use OptionName::*;
        let value = suggestion.values.first().map(String::as_str);
        let Self::Function { name, .. } = self else {
            return match (suggestion.option, value) {
                (Model, Some(spec)) => estimator(spec),
                (Model, None) => "another class".into(),
                (Task, Some("regression")) => "a regressor".into(),
                (Task, Some(_)) => "a classifier".into(),
                (Target, _) => "y".into(),
                (Weight, _) => "sample_weight".into(),
                (Ignore, Some(column)) => format!("an X that lacks {}", literal(column)),
                (Ignore, None) => "an X of fewer columns".into(),
                (Type, _) => "the column's dtype".into(),
                (ColumnWeight | Metric | Positive | Prior | TimeLimit, _) => argument(suggestion),
                _ => format!("nabe.compare({})", argument(suggestion)),
            };
        };
        match suggestion.option {
            Target if name == "bayes_error" => "y".into(),
            Test if name != "compare" => format!("nabe.compare({})", argument(suggestion)),
            Model if !["compare", "plot"].contains(&name) => {
                format!("nabe.compare({})", argument(suggestion))
            }
            Kind | X | Y if name != "plot" => format!("nabe.plot({})", argument(suggestion)),
            _ => argument(suggestion),
        }
    }

    /// Whether every option that the advice suggests can be given to this caller.
    pub fn can_follow(self, advice: &Advice) -> bool {
        use OptionName::*;
        advice.suggestions().all(|Suggestion { option, values, .. }| match (self, option) {
            (Self::Estimator, Model) => !values.is_empty(),
            (Self::Estimator, _) => matches!(option, Ignore | Target | Task | Weight),
            (_, Delimiter | Encoding | Format | Header | NoHeader | Sheet | Skip) => {
                self.reads_file()
            }
            _ => true,
        })
    }
}

/// A Python string literal. JSON's string syntax is valid Python.
fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Formats a suggestion as a keyword argument of `compare` or `plot`.
fn argument(Suggestion { option, key, values, .. }: &Suggestion) -> String {
    use OptionName::*;
    let keyword = match option {
        Header => return "header=True".into(),
        NoHeader => return "header=False".into(),
        ExactSpelling => return "exact_spelling=True".into(),
        ColumnWeight | Cost | Model | Prior | Type => format!("{option}s"),
        _ => option.to_string(),
    };
    let is_number = matches!(option, ColumnWeight | Folds | Prior | Skip | TimeLimit);
    let write = |value: &String| if is_number { value.clone() } else { literal(value) };
    let written = values.iter().map(write).collect::<Vec<_>>().join(", ");
    let value = match (option, key) {
        _ if values.is_empty() => String::new(),
        (_, Some(key)) => format!("{{{}: {written}}}", literal(key)),
        (Ignore | Missing | Model, None) => format!("[{written}]"),
        _ => written,
    };
    format!("{}={value}", keyword.replace('-', "_"))
}

/// The call that makes the class for a model spec.
fn estimator(spec: &str) -> String {
    let call = |py: Python| py.import("nabe._load")?.call_method1("call_for", (spec,))?.extract();
    Python::attach(call).unwrap_or_else(|_: PyErr| literal(spec))
}

/// Issues a Python warning at the user's line.
pub fn warn(py: Python, message: &str) -> PyResult<()> {
    let message = nabe::table::printable(message);
    py.import("nabe._warnings")?.call_method1("warn", (message,)).map(drop)
}
