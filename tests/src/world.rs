//! A scratch directory and the writer that serves it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

use shoal_wire::failpoints::{Action, AdvanceClock, Arm, AwaitPause, Disarm, ENVIRONMENT_KEY};
use shoal_wire::handshake::Stop;
use tempfile::TempDir;

use crate::{Agent, Client, system, writer_binary};

/// Runs Git with no settings of this machine's, and returns what it printed.
pub fn git(directory: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.args([
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "init.defaultBranch=main",
    ]);
    let output = command.args(["-c", "protocol.file.allow=always"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub struct World {
    /// Holds the other two, unless a test points them elsewhere before it starts the writer.
    pub root: PathBuf,
    pub state: PathBuf,
    pub project: PathBuf,
    writer: Option<Child>,
    _scratch: TempDir,
}

impl World {
    /// With an empty project and a running writer.
    pub fn started() -> Self {
        let mut world = Self::unstarted();
        world.start();
        world
    }

    pub fn unstarted() -> Self {
        let scratch = tempfile::Builder::new().prefix("shoal-test-").tempdir().unwrap();
        let root = shoal_local::real_path(scratch.path()).unwrap();
        fs::create_dir(root.join("project")).unwrap();
        Self {
            state: root.join("state"),
            project: root.join("project"),
            root,
            writer: None,
            _scratch: scratch,
        }
    }

    /// With a running writer that has read this `config.toml`.
    pub fn configured(settings: &str) -> Self {
        let mut world = Self::unstarted();
        world.configure(settings);
        world.start();
        world
    }

    pub fn configure(&self, settings: &str) {
        system::create_private_directory(&self.state);
        fs::write(self.state.join("config.toml"), settings).unwrap();
    }

    pub fn start(&mut self) {
        self.start_armed(&[]);
    }

    pub fn start_armed(&mut self, failpoints: &[(&str, Action)]) {
        assert_eq!(self.launch(self.serve_command(failpoints)), "\"listening\"");
    }

    pub fn serve_command(&self, failpoints: &[(&str, Action)]) -> Command {
        let arms: Vec<_> =
            failpoints.iter().map(|&(step, action)| Arm { step: step.into(), action }).collect();
        let mut command = Command::new(writer_binary());
        command.arg("serve").env("SHOAL_HOME", &self.state);
        command.env(ENVIRONMENT_KEY, serde_json::to_string(&arms).unwrap());
        command
    }

    /// Makes the process this world's writer, and returns the line that it prints: none if it dies first.
    pub fn launch(&mut self, mut serve: Command) -> String {
        assert!(self.writer.is_none(), "a writer is running");
        let writer = self.writer.insert(serve.stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(writer.stdout.take().unwrap()).read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        let writer = rustix::process::Pid::from_child(self.writer.as_ref().expect("a writer is running"));
        rustix::process::kill_process(writer, signal).unwrap();
    }

    pub fn await_exit(&mut self) -> ExitStatus {
        self.writer.take().expect("a writer is running").wait().unwrap()
    }

    pub fn kill(&mut self) {
        self.writer.as_mut().expect("a writer is running").kill().unwrap();
        self.await_exit();
    }

    /// Lets the writer finish all that it has begun, recovery and cleaning up included.
    pub fn stop(&mut self) {
        self.client().call(Stop {}).unwrap();
        assert!(self.await_exit().success());
    }

    pub fn client(&self) -> Client {
        Client::admitted(&self.state).0
    }

    /// A new run of the session, in the project.
    pub fn agent(&self, id: &str) -> Agent {
        self.agent_in(id, &self.project)
    }

    pub fn agent_in(&self, id: &str, directory: &Path) -> Agent {
        Agent::attach(self.client(), Agent::attachment(id, directory)).unwrap()
    }

    pub fn arm(&self, step: &str, action: Action) {
        self.client().call(Arm { step: step.into(), action }).expect("the writer has failpoints");
    }

    pub fn await_pause(&self, step: &str) {
        self.client().call(AwaitPause { step: step.into() }).unwrap();
    }

    pub fn disarm(&self, step: &str) {
        self.client().call(Disarm { step: step.into() }).unwrap();
    }

    pub fn advance_clock(&self, monotonic_ms: u64, wall_ms: i64) {
        self.client().call(AdvanceClock { monotonic_ms, wall_ms }).unwrap();
    }

    /// Makes a directory beside the project.
    pub fn directory(&self, name: &str) -> PathBuf {
        fs::create_dir(self.root.join(name)).unwrap();
        self.root.join(name)
    }

    /// Writes a file of the project in place, as a program outside Shoal would.
    pub fn put(&self, path: &str, content: &str) {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Replaces it by a rename, as many editors do. Those on Windows first move the old file away.
    pub fn save(&self, path: &str, content: &str) {
        static SAVES: AtomicU64 = AtomicU64::new(0);
        self.put("editor.swap", content);
        let path = self.project.join(path);
        if cfg!(windows) && path.exists() {
            let backup = format!("backup-{}", SAVES.fetch_add(1, Ordering::Relaxed));
            fs::rename(&path, self.root.join(backup)).unwrap();
        }
        fs::rename(self.project.join("editor.swap"), path).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.project.join(path)).ok()
    }

    /// The names in the project's root, sorted.
    pub fn names(&self) -> Vec<String> {
        // Wine lists a removed file until it is closed, which the writer does just after it has answered.
        #[cfg(feature = "wine")]
        for _ in 0..200 {
            if !self.list().iter().any(|name| name.starts_with(".shoal")) {
                break;
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        self.list()
    }

    fn list(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.project).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if let Some(mut writer) = self.writer.take() {
            let _ = writer.kill();
            let _ = writer.wait();
        }
    }
}
