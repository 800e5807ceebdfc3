//! A one-node cluster of which a client can reach one port, under another number.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, thread};

use protocol::Settings;

use crate::common::{Cluster, wait_until};
use crate::java::Java;
use crate::{MIB, assert_holds, begin, connect, connect_to, last_block, noise, write};

/// Forwards `mapped` to the namenode, and counts the bytes of the connections that have ended.
fn map_port(mapped: TcpListener, cluster: &Cluster) -> Arc<AtomicU64> {
    let namenode = cluster.status().fs.replace("hdfs://", "");
    let forwarded = Arc::new(AtomicU64::new(0));
    let total = Arc::clone(&forwarded);
    thread::spawn(move || {
        for outside in mapped.incoming() {
            let ends = [outside.unwrap(), TcpStream::connect(&namenode).unwrap()].map(Arc::new);
            for [from, to] in [ends.clone(), [ends[1].clone(), ends[0].clone()]] {
                let total = Arc::clone(&total);
                thread::spawn(move || {
                    to.set_nodelay(true).unwrap();
                    total.fetch_add(
                        io::copy(&mut &*from, &mut &*to).unwrap_or(0),
                        Ordering::Relaxed,
                    );
                    drop(to.shutdown(Shutdown::Write));
                });
            }
        }
    });
    forwarded
}

#[test]
fn java_needs_only_the_advertised_port() {
    let mapped = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = mapped.local_addr().unwrap().to_string();
    let cluster = Cluster::start(1, &[&format!("howdah.advertised.address={address}")]);
    let forwarded = map_port(mapped, &cluster);

    let mut java = Java::start(&cluster, &format!("hdfs://{address}"));
    java.take("create /f, write 1500000, hflush, check, close, append, write 1, close, check");
    let datanode = last_block(&connect(&cluster), "/f").locs.remove(0).id;
    assert_eq!(datanode.transfer_address(), address);
    assert_eq!(datanode.ipc_port, datanode.xfer_port);
    drop(java);
    wait_until("the data has crossed both ways", || {
        forwarded.load(Ordering::Relaxed) > 3_000_000
    });
}

#[test]
fn our_client_falls_back_on_the_address_that_it_reached() {
    // Nothing answers at the datanode's address: this socket holds the port, and does not listen.
    let unreachable = tokio::net::TcpSocket::new_v4().unwrap();
    unreachable.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let advertised = format!(
        "howdah.advertised.address={}",
        unreachable.local_addr().unwrap()
    );
    let cluster = Cluster::start(1, &[&advertised]);
    let mapped = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("hdfs://{}", mapped.local_addr().unwrap());
    map_port(mapped, &cluster);

    let (hdfs, content) = (connect_to(&uri, &Settings::default()), noise(2 * MIB));
    write(&hdfs, "/closed", &content);
    assert_holds(&hdfs, "/closed", &content);
    let mut writer = begin(&hdfs, "/open", b"so far");
    writer.hflush().unwrap();
    assert_holds(&hdfs, "/open", b"so far");
}
