//! Two gateways on one database.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::peer::Peer;

pub struct Fleet {
    arguments: [String; 2],
    children: Mutex<[Option<Child>; 2]>,
    /// Empty while that gateway is being replaced, so that no client tries a port that is free.
    addresses: Mutex<[Option<String>; 2]>,
}

impl Fleet {
    pub fn start(url: &str, ledger: &str) -> Self {
        let arguments = [url, ledger].map(str::to_owned);
        let fleet = Self { arguments, children: Mutex::default(), addresses: Mutex::default() };
        (0..2).for_each(|place| fleet.restart(place, Signal::KILL));
        fleet
    }

    pub fn restart(&self, place: usize, signal: Signal) {
        self.addresses.lock().unwrap()[place] = None;
        let slot = &mut self.children.lock().unwrap()[place];
        if let Some(mut old) = slot.take() {
            kill_process(Pid::from_child(&old), signal).unwrap();
            assert!(old.wait().unwrap().success() || signal == Signal::KILL);
        }
        let mut command = Command::new(env!("CARGO_BIN_EXE_ledger-gateway"));
        let new =
            slot.insert(command.args(&self.arguments).stdout(Stdio::piped()).spawn().unwrap());
        let address = BufReader::new(new.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        self.addresses.lock().unwrap()[place] = Some(address);
    }

    /// To either of them, as through a load balancer.
    pub fn connect(&self) -> Option<Peer> {
        let address = self.addresses.lock().unwrap()[fastrand::usize(..2)].clone()?;
        Peer::connect(&address, &[("authorization", "Bearer soak")]).ok()
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        let children = self.children.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner());
        for child in children.iter_mut().flatten() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
