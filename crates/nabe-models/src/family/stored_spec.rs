//! Specs as text, and what a key means when a file leaves it out.
//!
//! A new model may get other defaults than these. A saved one never does.

use nabe_core::Result;
use nabe_core::store::{Opened, Sections, Stored};
use serde::{Deserialize, Serialize};

use crate::families::Params;
use crate::spec;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct StoredSpec(String);

/// Every key of this spec's model that has a fixed default. The rest are tuned, and so are stated
/// in what a model learned, except that no `distance` is Euclidean and no `smoothing` is none.
fn defaults(spec: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let lists = Params::file_defaults(spec.split(':').next().unwrap_or_default().trim(), spec);
    lists.into_iter().flat_map(settings)
}

fn settings(list: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = list.split(',').filter_map(|setting| setting.split_once('='));
    pairs.map(|(key, value)| (key.trim(), value.trim()))
}

/// The value that the text of a spec gives a key.
pub fn value_in<'a>(spec: &'a str, key: &str) -> Option<&'a str> {
    settings(spec.split_once(':')?.1).find(|setting| setting.0 == key).map(|setting| setting.1)
}

fn with_setting(spec: String, key: &str, value: &str) -> String {
    format!("{spec}{}{key}={value}", if spec.contains(':') { ',' } else { ':' })
}

/// Adds to `text` each setting of `family` that it leaves out, unless a file reads it back alike.
fn write(text: &str, family: Params) -> StoredSpec {
    let all = format!("{family:#}");
    let mut written = text.to_owned();
    for (key, default) in defaults(text).filter(|(key, _)| value_in(text, key).is_none()) {
        let is_default =
            |it: &str| it == default || it.parse() == Ok(default.parse().unwrap_or(f64::NAN));
        if let Some(actual) = value_in(&all, key).filter(|actual| !is_default(actual)) {
            written = with_setting(written, key, actual);
        }
    }
    StoredSpec(written)
}

fn read(text: &str) -> Result<Params> {
    let absent = defaults(text).filter(|(key, _)| value_in(text, key).is_none());
    absent.fold(text.to_owned(), |text, (key, value)| with_setting(text, key, value)).parse()
}

impl Stored<Params> for StoredSpec {
    fn store(live: &Params, _: &mut Sections) -> Self {
        write(&live.to_string(), *live)
    }

    fn load(self, _: &Opened) -> Result<Params> {
        read(&self.0)
    }
}

impl Stored<spec::Spec> for StoredSpec {
    fn store(live: &spec::Spec, _: &mut Sections) -> Self {
        write(&live.text, live.params)
    }

    fn load(self, _: &Opened) -> Result<spec::Spec> {
        let family = read(&self.0)?;
        // The text is kept as it was typed, for as long as that still means the same.
        let mut forms = self.0.match_indices([',', ':']).map(|(at, _)| &self.0[..at]);
        let is_whole = |text: &&str| text.parse().is_ok_and(|it: Params| it == family);
        let typed = forms.rfind(|text| is_whole(text) && write(text, family).0 == self.0);
        Ok(spec::Spec { text: typed.unwrap_or(&self.0).to_owned(), params: family })
    }
}

#[cfg(test)]
mod tests {

    use super::*;
    use nabe_search::distance::Distance;

    #[test]
    fn every_key_with_a_default_is_written_down() {
        for name in Params::names() {
            let all = format!("{:#}", name.parse::<Params>().unwrap());
            for (key, value) in settings(all.split_once(':').unwrap_or_default().1) {
                let is_own_key = format!("{name}:{key}={value}").parse::<Params>().is_ok();
                let is_listed = defaults(name).any(|it| it.0 == key);
                let is_stated =
                    value_in(&name.parse::<Params>().unwrap().to_string(), key).is_some();
                assert!(is_stated || is_listed == is_own_key, "{name}: {key}");
            }
        }
        assert_eq!(Distance::default(), Distance::Euclidean, "files leave this default out");
    }

    #[test]
    fn a_default_that_differs_from_the_files_is_stated() {
        let family: Params = "naive-bayes:alpha=0.5".parse().unwrap();
        let written = write("naive-bayes", family);
        assert_eq!(written.0, "naive-bayes:alpha=0.5");
        assert_eq!(read(&written.0).unwrap(), family);
        assert_eq!(write("lda", read("lda").unwrap()).0, "lda");
    }

    #[test]
    fn cosine_is_centred_in_a_file_that_does_not_say_otherwise() {
        let (text, is_centred) =
            ("knn:distance=cosine", |it| matches!(it, Params::Knn(spec) if spec.centred));
        assert!(is_centred(read(text).unwrap()));
        assert!(!is_centred(read(&write(text, text.parse().unwrap()).0).unwrap()));
    }
}
