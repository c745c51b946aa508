//! The types of `wit/`, which the logic uses as they are.

pub use generated::export_shoal;
pub use generated::exports::shoal::client::*;

#[doc(hidden)]
pub mod generated {
    wit_bindgen::generate!({
        path: "../../wit",
        pub_export_macro: true,
        export_macro_name: "export_shoal",
        default_bindings_module: "shoal_core::api::generated",
    });
}
