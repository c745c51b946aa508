//! Loads the component under wasmtime, with nothing of the outside world in it.

use std::path::Path;

use wasmtime::Result;
use wasmtime::component::{Component, Linker};
use wasmtime::error::Context;
use wasmtime::{Engine, Store, StoreLimits, StoreLimitsBuilder};

wasmtime::component::bindgen!({ path: "../../wit", world: "shoal" });

pub use exports::shoal::client as api;

pub type Instance = Store<StoreLimits>;

fn load(engine: &Engine, path: &Path) -> Result<Component> {
    // SAFETY: the file is part of the installation, so it is trusted as this program is.
    unsafe {
        // There wasmtime maps a file in a way that would keep an upgrade from renaming it.
        if cfg!(windows) {
            return Component::deserialize(engine, std::fs::read(path)?);
        }
        Component::deserialize_file(engine, path)
    }
}

/// `programs` is the directory that holds `shoal.cwasm`.
pub fn instantiate(programs: &Path) -> Result<(Instance, Shoal)> {
    let engine = Engine::default();
    let path = programs.join("shoal.cwasm");
    let component = load(&engine, &path)
        .with_context(|| format!("cannot load {}; install Shoal again", path.display()))?;

    // Rust's standard library imports parts of WASI. All but the seed of its hash tables trap.
    let mut linker = Linker::new(&engine);
    linker.define_unknown_imports_as_traps(&component)?;
    linker.allow_shadowing(true);
    let component_type = component.component_type();
    for (name, _) in component_type.imports(&engine).filter(|(name, _)| name.contains("/insecure-seed@")) {
        let seed = (fastrand::u64(..), fastrand::u64(..));
        linker.instance(name)?.func_wrap("insecure-seed", move |_, ()| Ok((seed,)))?;
    }

    let mut store = Store::new(&engine, StoreLimitsBuilder::new().memory_size(2 << 30).build());
    store.limiter(|limits| limits);
    let exports = Shoal::instantiate(&mut store, &component, &linker)?;
    Ok((store, exports))
}
