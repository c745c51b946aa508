//! `shoal-precompile COMPONENT OUTPUT [--quick]`: compiles the component, so that `shoal` starts without a
//! compiler. `--quick` gives slower code sooner, for development.

use wasmtime::error::Context;
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm, Result};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [component, output] = arguments.first_chunk().context("usage: shoal-precompile COMPONENT OUTPUT")?;
    let mut config = Config::new();
    // Both serve only backtraces, and would be loaded at every start.
    config.native_unwind_info(false).generate_address_map(false);
    if arguments.get(2).is_some_and(|option| option == "--quick") {
        config
            .cranelift_opt_level(OptLevel::None)
            .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    // Naming a target keeps the code from using features that only this machine's processor has.
    let engine = Engine::new(config.target(&target_lexicon::HOST.to_string())?)?;
    Ok(std::fs::write(output, engine.precompile_component(&std::fs::read(component)?)?)?)
}
