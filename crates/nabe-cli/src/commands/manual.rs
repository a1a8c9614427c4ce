use clap_complete::Shell;
use nabe_io::output::Output;

use crate::failure::{Failure, Result};

pub fn completions(shell: Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::definition(), "nabe", &mut script);
    Ok(Output::stdout().save(&script)?)
}

pub fn page(command: Option<&str>) -> Result {
    let mut nabe = crate::definition();
    nabe.build();
    let subject = match command {
        Some(name) => nabe
            .find_subcommand(name)
            .ok_or_else(|| Failure::usage(format!("there is no command {name:?}")))?,
        None => &nabe,
    };
    let mut page = Vec::new();
    clap_mangen::Man::new(subject.clone())
        .render(&mut page)
        .map_err(|error| Failure::bug(&error.to_string()))?;
    Ok(Output::stdout().save(&page)?)
}
