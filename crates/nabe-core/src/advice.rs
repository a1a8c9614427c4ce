//! Advice that suggests options. The options are structured data, so that each front end can write
//! them as its users type them: `--ignore 'Plot no'` in a shell, `ignore=["Plot no"]` in Python.
//!
//! ```
//! use nabe::advice::{Advice, OptionName, Suggestion};
//!
//! let advice = Advice::new("leave it out with ").option(OptionName::Ignore, "age");
//! assert_eq!(advice.to_string(), "leave it out with ignore = \"age\"");
//! let shouted = |suggestion: &Suggestion| suggestion.option.to_string().to_uppercase();
//! assert_eq!(advice.worded(&shouted), "leave it out with IGNORE");
//! ```

use std::fmt;

use strum::{Display, VariantArray};

/// A front end's function for formatting a suggested option.
pub type Wording<'a> = &'a dyn Fn(&Suggestion) -> String;

/// An option that advice can name. It displays in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[allow(missing_docs)] // each is the command's option of the same name
pub enum OptionName {
    ColumnWeight,
    Cost,
    DateFormat,
    Decimal,
    Delimiter,
    Encoding,
    ExactSpelling,
    Folds,
    Format,
    Group,
    Header,
    Id,
    Ignore,
    Kind,
    Label,
    Labels,
    Metric,
    Missing,
    Model,
    NoHeader,
    Order,
    Output,
    Positive,
    Prior,
    Separator,
    Sheet,
    Skip,
    Target,
    Task,
    Test,
    TimeLimit,
    Type,
    Weight,
    X,
    Y,
}

/// An option, with the values to give it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Suggestion {
    /// The suggested option.
    pub option: OptionName,
    /// The column or class that the value is for, where the option takes pairs.
    pub key: Option<String>,
    /// The values, unquoted. The list is empty for a switch, and where the option is only named.
    pub values: Vec<String>,
}

impl fmt::Display for Suggestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let option = self.option;
        match (&self.key, &self.values[..]) {
            (_, []) => write!(f, "the {option} option"),
            (Some(key), [value, ..]) => write!(f, "{option} of {key:?} = {value:?}"),
            (None, [value]) => write!(f, "{option} = {value:?}"),
            (None, values) => write!(f, "{option} = {values:?}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Text(String),
    Option(Suggestion),
}

/// A sentence made of text and suggested options. It displays without any front end's syntax.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Advice(Vec<Part>);

impl Advice {
    /// A sentence that starts with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self::default().text(text)
    }

    /// Appends text.
    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.0.push(Part::Text(text.into()));
        self
    }

    /// Appends an option with no value.
    pub fn name(self, option: OptionName) -> Self {
        self.suggest(option, None, Vec::new())
    }

    /// Appends an option with its value.
    pub fn option(self, option: OptionName, value: impl ToString) -> Self {
        self.suggest(option, None, vec![value.to_string()])
    }

    /// Appends an option with a list of values.
    pub fn options<'a>(self, option: OptionName, values: impl Iterator<Item = &'a str>) -> Self {
        self.suggest(option, None, values.map(String::from).collect())
    }

    /// Appends an option that gives a column or class a value, such as its type.
    pub fn pair(self, option: OptionName, key: &str, value: impl ToString) -> Self {
        self.suggest(option, Some(key.to_owned()), vec![value.to_string()])
    }

    fn suggest(mut self, option: OptionName, key: Option<String>, values: Vec<String>) -> Self {
        self.0.push(Part::Option(Suggestion { option, key, values }));
        self
    }

    /// The options that the advice suggests, in order.
    pub fn suggestions(&self) -> impl Iterator<Item = &Suggestion> {
        self.0.iter().filter_map(|part| match part {
            Part::Option(suggestion) => Some(suggestion),
            Part::Text(_) => None,
        })
    }

    /// The sentence, with each option as `wording` writes it.
    pub fn worded(&self, wording: Wording) -> String {
        let word = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Option(suggestion) => wording(suggestion),
        };
        self.0.iter().map(word).collect()
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&Suggestion::to_string))
    }
}

impl From<String> for Advice {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for Advice {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}
