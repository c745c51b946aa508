//! The checks that `cargo xtask fuzz` runs. Each takes any bytes, and panics only if Shoal is at fault.

mod arguments;
mod frames;
mod merge;
mod replies;
mod samples;
mod stage;

pub use arguments::{arguments, shell};
pub use frames::frames;
pub use merge::merge;
pub use replies::replies;

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of seeds holds one input a line, among them all that once failed.
    fn seeds(file: &str) -> impl Iterator<Item = &[u8]> {
        file.lines().map(str::as_bytes)
    }

    fn noise(count: u64) -> impl Iterator<Item = Vec<u8>> {
        (0..count).map(fastrand::Rng::with_seed).map(|mut rng| Vec::from_iter((0..400).map(|_| rng.u8(..))))
    }

    #[test]
    fn frames_and_headers_survive_their_seeds() {
        seeds(include_str!("../seeds/frames.txt")).for_each(frames);
        noise(100).for_each(|input| frames(&input));
    }

    #[test]
    fn tools_survive_their_seeds() {
        seeds(include_str!("../seeds/arguments.txt")).for_each(arguments);
    }

    #[test]
    fn the_command_reader_survives_its_seeds() {
        seeds(include_str!("../seeds/shell.txt")).for_each(shell);
    }

    #[test]
    fn a_client_survives_noisy_replies() {
        noise(200).for_each(|input| replies(&input));
    }

    #[test]
    fn merges_survive_their_seeds() {
        seeds(include_str!("../seeds/merge.txt")).for_each(merge);
    }
}
