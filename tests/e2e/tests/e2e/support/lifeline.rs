//! Shows when a command has started and when all of it is gone, with no polling.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};

/// A named pipe that a command holds open for as long as any of its processes lives.
pub struct Lifeline {
    path: Utf8PathBuf,
    pipe: Option<File>,
}

impl Lifeline {
    pub fn new(folder: &Utf8Path) -> Self {
        let path = folder.join("lifeline");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        Self { path, pipe: None }
    }

    /// A command that goes on for ten minutes, in a child of its shell.
    pub fn command(&self) -> String {
        "sleep 600 > lifeline; :".to_owned()
    }

    pub fn wait_for_start(&mut self) {
        self.pipe = Some(File::open(&self.path).unwrap());
    }

    pub fn wait_for_end(&mut self) {
        let (ended, end) = std::sync::mpsc::channel();
        let mut pipe = self.pipe.take().unwrap();
        std::thread::spawn(move || ended.send(pipe.read_to_end(&mut Vec::new())));
        end.recv_timeout(std::time::Duration::from_secs(60))
            .expect("the command lives on")
            .unwrap();
    }
}
