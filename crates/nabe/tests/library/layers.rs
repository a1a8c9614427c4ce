//! Imports between the library's modules point one way.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

/// From the bottom up. A module may use only those before it.
const LAYERS: &str = "advice kind error warning memory monitor parallel deferred hash writer \
    table stats features metric search data spec explanation inspection \
    models eval auto training validation audit format model index compare api neighbors";

fn code_under(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|entry| code_under(&entry.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let text = if path.ends_with("tests.rs") { "" } else { &text };
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().map(|line| line.split("//").next().unwrap().to_owned() + "\n").collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that starts at the crate's root.
fn roots(code: &str) -> impl Iterator<Item = &str> {
    code.split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(list) => list.split(';').next().unwrap().split(',').collect(),
            None => vec![rest],
        })
        .filter_map(|path| words(path).next())
}

#[test]
fn a_module_uses_only_the_layers_below_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = code_under(&source.join("lib.rs"));
    let mut homes = HashMap::new();
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let module = names.next().unwrap();
        homes.extend(names.map(|name| (name, module)));
    }
    let height = |module: &str| {
        words(LAYERS).position(|it| it == module).unwrap_or_else(|| panic!("{module} has no layer"))
    };
    let mut imports = 0;
    for path in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().path()) {
        let module = path.file_stem().unwrap().to_str().unwrap();
        let code = if module == "lib" { continue } else { code_under(&path) };
        for name in roots(&code) {
            let used = if words(LAYERS).any(|it| it == name) { name } else { homes[name] };
            assert!(height(used) <= height(module), "{module} uses {name} from {used}, above it");
            imports += 1;
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}
