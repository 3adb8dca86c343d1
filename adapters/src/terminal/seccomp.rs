//! The system calls that would reach the machine past the sandbox's mounts and namespaces.

use std::io;

/// A BPF program, as bubblewrap reads it. What it refuses fails with `EPERM`.
#[cfg(target_os = "linux")]
pub(super) fn filter(has_unix_sockets: bool) -> io::Result<Vec<u8>> {
    let program = compile(has_unix_sockets).map_err(io::Error::other)?;
    let bytes = |step: &seccompiler::sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(program.iter().flat_map(bytes).collect())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn filter(_has_unix_sockets: bool) -> io::Result<Vec<u8>> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(target_os = "linux")]
fn compile(has_unix_sockets: bool) -> Result<seccompiler::BpfProgram, seccompiler::BackendError> {
    use nix::libc;
    use seccompiler::{
        SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    /// Each call has this second number on x86-64.
    const X32: i64 = 0x4000_0000;
    /// The bits of a socket's type that are not flags.
    const TYPE: u64 = 0xf;

    let argument = |place, test, value: i32| {
        SeccompCondition::new(place, SeccompCmpArgLen::Dword, test, value.unsigned_abs().into())
    };
    // A read-only mount does not keep a process from connecting to a socket on it.
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK].into_iter();
    let families = families.chain(has_unix_sockets.then_some(libc::AF_UNIX));
    let is_other = families.map(|family| argument(0, SeccompCmpOp::Ne, family));
    let mut refused =
        vec![(libc::SYS_socket, vec![SeccompRule::new(is_other.collect::<Result<_, _>>()?)?])];
    if !has_unix_sockets {
        // Programs need pairs, but one for datagrams can send to any address.
        let rule = |kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(TYPE), kind)?]);
        refused.push((libc::SYS_socketpair, vec![rule(libc::SOCK_DGRAM)?, rule(libc::SOCK_RAW)?]));
    }
    // A ring makes sockets without those calls, and the kernel's keyrings hold credentials.
    let always =
        [libc::SYS_io_uring_setup, libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key];
    refused.extend(always.map(|call| (call, Vec::new())));
    let both =
        |(call, rules): (i64, Vec<SeccompRule>)| [(call | X32, rules.clone()), (call, rules)];
    let refusal = SeccompAction::Errno(libc::EPERM.unsigned_abs());
    let (rules, machine) =
        (refused.into_iter().flat_map(both).collect(), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, machine)?.try_into()
}
