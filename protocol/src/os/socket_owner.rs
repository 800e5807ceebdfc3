//! Asks the kernel who owns a TCP socket, as `sock_diag(7)` describes.
//!
//! A request that names both ends is one hash lookup, where `/proc/net/tcp` lists every socket.

use std::io;
use std::net::{IpAddr, SocketAddr};

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_LISTEN: u8 = 10;
const REQUEST_BYTES: u32 = 72;

// Offsets into a reply: a 16-byte `nlmsghdr`, then an `inet_diag_msg` or an error code.
const MESSAGE_TYPE: usize = 4;
const ERROR_CODE: usize = 16;
const STATE: usize = 17;
const UID: usize = 80;
const INODE: usize = 84;

/// The uid that owns the open socket on this machine that is bound to `from` and connected to `to`.
pub fn socket_owner(from: SocketAddr, to: SocketAddr) -> io::Result<Option<u32>> {
    owner(from, to, false)
}

/// The uid that owns the socket on this machine that accepts connections to `address`.
pub fn listener_owner(address: SocketAddr) -> io::Result<Option<u32>> {
    owner(address, SocketAddr::new(address.ip(), 0), true)
}

fn owner(from: SocketAddr, to: SocketAddr, is_listener: bool) -> io::Result<Option<u32>> {
    let kernel = net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    net::send(&kernel, &request(from, to), SendFlags::empty())?;
    let mut reply = [0; 512];
    // The kernel answers within `send`, so this never has to wait.
    net::recv(&kernel, &mut reply, RecvFlags::DONTWAIT)?;
    let word = |at: usize| [reply[at], reply[at + 1], reply[at + 2], reply[at + 3]];

    if !word(MESSAGE_TYPE).starts_with(&SOCK_DIAG_BY_FAMILY.to_ne_bytes()) {
        let code = i32::from_ne_bytes(word(ERROR_CODE)).wrapping_neg();
        return match Errno::from_raw_os_error(code) {
            Errno::NOENT => Ok(None),
            // A kernel that was built without IPv6.
            Errno::INVAL if from.is_ipv6() => Ok(None),
            errno => Err(errno.into()),
        };
    }
    // With no such connection the lookup falls back to a listener on the same port. A socket that
    // its owner has closed has no inode, and claims to be root's.
    let is_open = (reply[STATE] == TCP_LISTEN) == is_listener && word(INODE) != [0; 4];
    Ok(is_open.then(|| u32::from_ne_bytes(word(UID))))
}

/// An `nlmsghdr` and an `inet_diag_req_v2`.
fn request(from: SocketAddr, to: SocketAddr) -> Vec<u8> {
    // Java's IPv6 sockets reach IPv4 through mapped addresses, and are filed under IPv4.
    let family = match from.ip().to_canonical() {
        IpAddr::V4(_) => AddressFamily::INET,
        IpAddr::V6(_) => AddressFamily::INET6,
    };
    let padded = |address: SocketAddr| match address.ip().to_canonical() {
        IpAddr::V4(ip) => (u128::from(ip.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(ip) => ip.octets(),
    };
    let (sequence_and_port, any_state, any_interface, no_cookie) =
        ([0; 8], [0xff; 4], [0; 4], [0xff; 8]);
    [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &sequence_and_port,
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &any_state,
        &from.port().to_be_bytes(),
        &to.port().to_be_bytes(),
        &padded(from),
        &padded(to),
        &any_interface,
        &no_cookie,
    ]
    .concat()
}
