//! Suggested options, written so that they can be pasted into a shell.

use clap::Command;
use nabe::advice::Suggestion;
use nabe_io::output::printable;

use crate::flags::List;

/// The commands to suggest for an option that the running command lacks, in order of preference.
const FALLBACKS: [&str; 3] = ["train", "compare", "plot"];

/// A function that formats suggestions as the flags of one command.
pub type FlagWording = Box<dyn Fn(&Suggestion) -> String + Send + Sync>;

/// An option that the `running` command lacks comes with the name of a command that has it.
pub fn word(nabe: &Command, running: &str, suggestion: &Suggestion) -> String {
    let name = suggestion.option.to_string();
    let argument = |command: &str| {
        let mut arguments = nabe.find_subcommand(command)?.get_arguments();
        arguments.find(|argument| argument.get_long() == Some(&name))
    };
    let mut commands = [running].into_iter().chain(FALLBACKS);
    let Some((command, argument)) = commands.find_map(|name| Some((name, argument(name)?))) else {
        return suggestion.to_string();
    };
    let is_list = argument.get_value_parser().type_id() == std::any::TypeId::of::<List>();
    let name = argument.get_short().map_or(format!("--{name}"), |short| format!("-{short}"));
    let flags = match (&suggestion.key, &suggestion.values[..]) {
        (_, []) => name,
        (Some(key), [value, ..]) => flag(&name, &format!("{key}={value}")),
        (None, values) if is_list => flag(&name, &List::join(values)),
        (None, values) => Vec::from_iter(values.iter().map(|value| flag(&name, value))).join(" "),
    };
    if command == running { flags } else { format!("nabe {command} … {flags}") }
}

/// A flag with its value. One that starts with a dash would be taken for the next flag.
fn flag(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("{name}{separator}{}", quoted(value))
}

/// Quotes a word as a shell needs it.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./:,=".contains(c);
    if printable(word) != word {
        // Messages spell control codes out, and only $'…' turns them back.
        format!("$'{}'", word.as_bytes().escape_ascii())
    } else if let Some(rest) = word.strip_prefix('=') {
        // zsh would expand it to a program's path.
        format!("\\={}", if rest.is_empty() { String::new() } else { quoted(rest) })
    } else if word.chars().all(is_plain) && !word.is_empty() {
        word.to_owned()
    } else {
        shell_escape::escape(word.into()).into_owned()
    }
}

/// A path as a positional argument.
pub fn quoted_path(path: &std::path::Path) -> String {
    let path = path.to_string_lossy();
    if path.starts_with('-') && path != "-" { quoted(&format!("./{path}")) } else { quoted(&path) }
}

#[cfg(test)]
mod tests {
    use nabe::advice::{Advice, OptionName};

    use super::*;

    fn worded(command: &str, advice: &Advice) -> String {
        advice.worded(&|suggestion| word(&crate::definition(), command, suggestion))
    }

    #[test]
    fn an_option_of_another_command_comes_with_that_command() {
        let advice = Advice::default().option(OptionName::Model, "knn:k=5");
        assert_eq!(worded("compare", &advice), "--model knn:k=5");
        assert_eq!(worded("predict", &advice), "nabe train … --model knn:k=5");
        let advice = Advice::default().name(OptionName::Test);
        assert_eq!(worded("train", &advice), "nabe compare … --test");
    }

    #[test]
    fn commas_are_escaped_only_in_lists() {
        let of = |option| worded("train", &Advice::default().option(option, "a,b"));
        assert_eq!(of(OptionName::Ignore), r"--ignore 'a\,b'");
        assert_eq!(of(OptionName::Target), "--target a,b");
    }
}
