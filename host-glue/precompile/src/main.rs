//! `shoal-precompile COMPONENT OUTPUT`: compiles the component so that `shoal` starts without a compiler.

use anyhow::{Context, Result};
use wasmtime::{Config, Engine};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [component, output] = arguments.first_chunk().context("usage: shoal-precompile COMPONENT OUTPUT")?;
    // Naming a target keeps the code from using features that only this machine's processor has.
    let engine = Engine::new(Config::new().target(&target_lexicon::HOST.to_string())?)?;
    Ok(std::fs::write(output, engine.precompile_component(&std::fs::read(component)?)?)?)
}
