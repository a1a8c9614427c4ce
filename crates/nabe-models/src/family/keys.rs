//! Reading and writing the `key=value` part of a spec.

use std::fmt::{self, Display};
use std::str::FromStr;

use nabe_core::error::{closest, suggestion};
use nabe_core::features::TokenizerOptions;
use nabe_core::{Error, Result};
use strum::VariantNames;

/// Settings that are still to be read. Those left at the end are unknown.
pub struct Keys<'a> {
    model: &'a str,
    unread: Vec<(&'a str, &'a str)>,
    known: Vec<&'static str>,
}

impl<'a> Keys<'a> {
    /// The defaults for the keys of [`Self::tokens`] where a file leaves them out.
    pub const TOKEN_DEFAULTS: &'static str = "ngrams=1,shapes=false";

    pub fn parse(model: &'a str, settings: &'a str) -> Result<Self> {
        let mut unread = Vec::new();
        for setting in settings.split(',').filter(|setting| !setting.trim().is_empty()) {
            let Some((key, value)) = setting.split_once('=') else {
                return Err(Error::Spec(format!("{model}: write {setting:?} as key=value")));
            };
            if unread.iter().any(|(earlier, _)| *earlier == key.trim()) {
                return Err(Error::Spec(format!("{model}: {key} is given twice")));
            }
            unread.push((key.trim(), value.trim()));
        }
        Ok(Self { model, unread, known: Vec::new() })
    }

    /// The key's value, if given. `expected` says what `read` accepts.
    fn take<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.known.push(key);
        let Some(position) = self.unread.iter().position(|(name, _)| *name == key) else {
            return Ok(None);
        };
        let (_, value) = self.unread.remove(position);
        let wrong = || Error::Spec(format!("{}: {key} is {expected}, not {value:?}", self.model));
        read(value).map(Some).ok_or_else(wrong)
    }

    /// Whether the key is given as `auto`, which it then no longer holds.
    pub fn is_auto(&mut self, key: &str) -> bool {
        self.unread.extract_if(.., |setting| *setting == (key, "auto")).count() > 0
    }

    pub fn word<T: FromStr + VariantNames>(&mut self, key: &'static str) -> Result<Option<T>> {
        self.take(key, &format!("one of {}", T::VARIANTS.join(", ")), |value| value.parse().ok())
    }

    pub fn flag(&mut self, key: &'static str) -> Result<bool> {
        Ok(self.take(key, "true or false", |value| value.parse().ok())?.unwrap_or(false))
    }

    pub fn count(&mut self, key: &'static str) -> Result<Option<usize>> {
        let read = |value: &str| value.parse::<u32>().ok().filter(|&count| count > 0);
        Ok(self.take(key, "a whole number from 1", read)?.map(|count| count as usize))
    }

    /// A count, or `None` for one that is to be tuned.
    pub fn count_or_auto(&mut self, key: &'static str) -> Result<Option<usize>> {
        self.is_auto(key);
        self.count(key)
    }

    pub fn number(
        &mut self,
        key: &'static str,
        expected: &str,
        allowed: fn(f64) -> bool,
    ) -> Result<Option<f64>> {
        self.take(key, expected, |value| value.parse().ok().filter(|&number| allowed(number)))
    }

    pub fn non_negative(&mut self, key: &'static str) -> Result<Option<f64>> {
        self.number(key, "a number from 0", |number| number >= 0.0 && number.is_finite())
    }

    pub fn fraction(&mut self, key: &'static str) -> Result<Option<f64>> {
        self.number(key, "auto or a number from 0 to 1", |number| (0.0..=1.0).contains(&number))
    }

    pub fn tokens(&mut self) -> Result<TokenizerOptions> {
        let ngrams = self.number("ngrams", "1 or 2", |n| n == 1.0 || n == 2.0)?;
        Ok(TokenizerOptions {
            pairs: ngrams == Some(2.0),
            shapes: self.flag("shapes")?,
            fragments: false,
        })
    }

    pub fn finish(self) -> Result<()> {
        let Some((key, _)) = self.unread.first() else { return Ok(()) };
        let hint = suggestion(&closest(key, self.known.iter().copied()));
        let known = if self.known.is_empty() { "none".into() } else { self.known.join(", ") };
        Err(Error::Spec(format!("{} has no key {key:?} (its keys: {known}){hint}", self.model)))
    }
}

/// A spec being written.
pub struct SpecWriter {
    text: String,
    separator: char,
    writes_defaults: bool,
}

impl SpecWriter {
    pub fn new(name: impl Display, f: &fmt::Formatter<'_>) -> Self {
        Self { text: name.to_string(), separator: ':', writes_defaults: f.alternate() }
    }

    pub fn stated(&mut self, key: &str, value: Option<impl Display>) -> &mut Self {
        if let Some(value) = value {
            self.text = format!("{}{}{key}={value}", self.text, self.separator);
            self.separator = ',';
        }
        self
    }

    pub fn always(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.stated(key, Some(value))
    }

    pub fn changed<T: Display + PartialEq>(
        &mut self,
        key: &str,
        value: T,
        default: T,
    ) -> &mut Self {
        self.stated(key, (self.writes_defaults || value != default).then_some(value))
    }

    pub fn tokens(&mut self, tokens: TokenizerOptions) -> &mut Self {
        self.changed("ngrams", 1 + u8::from(tokens.pairs), 1).changed(
            "shapes",
            tokens.shapes,
            false,
        )
    }

    pub fn finish(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
