//! What a change rests on, given who asks for it and the guard that the host put on it.

use crate::api::files::{Basis, Extent, Finding, Guard, Look, Origin, Target, Terms};
use crate::api::runtime::Failure;
use crate::api::sessions::Call;
use crate::{Client, quote};

/// `str_replace_editor` inserts at a line number from an earlier view, which no merge can mend.
const BY_LINE_NUMBER: &str = "insert";

impl Client {
    pub fn terms_for(
        &self,
        call: &Call,
        target: &Target,
        origin: Origin,
        finding: Finding,
    ) -> Result<Terms, Failure> {
        let whole = |basis| Ok(Terms::Settled((basis, Extent::Whole)));
        let (guard, command) = match origin {
            // A program is given the result's texts, while a model's call only has them drawn.
            Origin::FileTool if call.by_program => return whole(Basis::View),
            Origin::FileTool => return Ok(Terms::Settled((Basis::View, Extent::Window))),
            Origin::Other(other) => (other.guard, other.command),
        };
        match (guard, finding) {
            (Guard::Nothing, _) => whole(Basis::Anything),
            (Guard::Absence, _) => whole(Basis::Absence),
            (Guard::Version(_), Finding::NotLooked) => match self.has_loaded(call, &target.path) {
                false => Ok(Terms::Wanting(Look::ContentThenVersion)),
                true if command.as_deref() == Some(BY_LINE_NUMBER) => Ok(Terms::Wanting(Look::Version)),
                true => whole(Basis::View),
            },
            (Guard::Version(expected), Finding::Version(found)) if found == expected => whole(Basis::View),
            (Guard::Version(_), Finding::Version(_) | Finding::NoFile) => {
                let path = quote::inline(&target.display_path);
                let message = format!("cannot write \"{path}\": file changed since it was read");
                Err(Failure { code: "FS_STALE_VERSION".into(), message })
            }
        }
    }
}
