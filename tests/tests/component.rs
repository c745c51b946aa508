//! The component as the `shoal` command loads it under wasmtime.

use wasmtime::Engine;
use wasmtime::component::Component;

/// Rust's standard library brings these. Hosts give a seed, no environment and at most a place for a panic's
/// text, and trap on the rest.
const ALLOWED: [&str; 3] = ["wasi:cli/", "wasi:io/", "wasi:random/insecure-seed@"];

#[test]
fn the_component_imports_no_filesystem_network_or_clock() {
    let engine = Engine::default();
    let path = shoal_tests::system::built("shoal.cwasm");
    // SAFETY: this build made the file.
    let component = unsafe { Component::deserialize_file(&engine, path) }.unwrap();
    let component_type = component.component_type();
    let (allowed, others): (Vec<&str>, Vec<&str>) = (component_type.imports(&engine).map(|(name, _)| name))
        .partition(|name| ALLOWED.iter().any(|prefix| name.starts_with(prefix)));
    assert!(!allowed.is_empty());
    assert!(others.is_empty(), "it imports {others:?}");
}
