//! `shoal-precompile COMPONENT OUTPUT [--quick] [--target=TRIPLE]`: compiles the component, so that `shoal` starts
//! without a compiler. `--quick` gives slower code sooner, for development. A target may be another operating
//! system, but must have this machine's architecture.

use wasmtime::error::Context;
use wasmtime::{Config, Engine, OptLevel, RegallocAlgorithm, Result};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let ([component, output], options) =
        arguments.split_first_chunk().context("usage: shoal-precompile COMPONENT OUTPUT")?;
    let host = target_lexicon::HOST.to_string();
    let target = options.iter().find_map(|option| option.strip_prefix("--target=")).unwrap_or(&host);
    let mut config = Config::new();
    // Both serve only backtraces, and would be loaded at every start. Windows insists on the first.
    config.native_unwind_info(target.contains("windows")).generate_address_map(false);
    if options.iter().any(|option| option == "--quick") {
        config
            .cranelift_opt_level(OptLevel::None)
            .cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
    }
    // Naming a target keeps the code from using features that only this machine's processor has.
    let engine = Engine::new(config.target(target)?)?;
    Ok(std::fs::write(output, engine.precompile_component(&std::fs::read(component)?)?)?)
}
