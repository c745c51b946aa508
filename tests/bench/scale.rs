//! The native half of `scale.bench.ts`.
//!
//! - `fill ROWS CROWDED QUIET` fills the store in `SHOAL_HOME`. The last two are workspaces, as JSON.
//! - `time COMMAND...` prints how many milliseconds the command took. Node's own time to start a process would
//!   hide a difference.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fill", rows, crowded, quiet] => {
            let [crowded, quiet] = [crowded, quiet].map(|workspace| serde_json::from_str(workspace).unwrap());
            let state = env::var_os("SHOAL_HOME").unwrap();
            shoal_tests::past::fill(Path::new(&state), &crowded, &quiet, rows.parse().unwrap());
        }
        ["time", program, ref words @ ..] => {
            let start = Instant::now();
            let status = Command::new(program).args(words).stdout(Stdio::null()).status().unwrap();
            assert!(status.success(), "{words:?} failed");
            println!("{}", start.elapsed().as_secs_f64() * 1e3);
        }
        _ => panic!("no such task: {arguments:?}"),
    }
}
