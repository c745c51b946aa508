//! `shoal mcp --peer`, driven as an MCP client drives it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::Terminal;

pub struct Peer {
    server: Child,
    answers: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Peer {
    pub fn join(terminal: &Terminal, name: &str) -> Self {
        let mut command = terminal.command(&["mcp", "--peer", "--name", name]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut peer = Self { server, answers, last_id: 0 };
        let client = json!({ "name": "test", "version": "0" });
        peer.request(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }),
        );
        peer.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        peer
    }

    /// Gives the result's text, as an error if the tool says so.
    pub fn call(&mut self, tool: &str, arguments: Value) -> Result<String, String> {
        let result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let texts = result["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap());
        let text = texts.collect::<Vec<_>>().join("\n");
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }

    pub fn read(&mut self, path: &str) -> Result<String, String> {
        self.call("read", json!({ "file_path": path }))
    }

    pub fn write(&mut self, path: &str, content: &str) -> Result<String, String> {
        self.call("write", json!({ "file_path": path, "content": content }))
    }

    pub fn edit(&mut self, path: &str, old: &str, new: &str) -> Result<String, String> {
        self.call("edit", json!({ "file_path": path, "old_string": old, "new_string": new }))
    }

    fn send(&mut self, message: Value) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": parameters }));
        let mut messages =
            self.answers.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == self.last_id).expect("the server answers")["result"].take()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // This closes its input, which is how a client ends it.
        let _ = self.server.wait();
    }
}
