//! Refusals as a host receives them.

use shoal_wire::Refusal;

use crate::api::runtime::Failure;

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

pub fn to_failure(refusal: Refusal) -> Failure {
    let code = refusal.code.to_string();
    // dsh's own refusals keep its wording, which has no code in it.
    let message = if code.starts_with("FS_") { refusal.cause } else { refusal.to_string() };
    Failure { code, message }
}
