//! TLS, as curl and OpenSSL see it.

use crate::common::hosts::Hosts;
use crate::{howdah, on};

/// Curl's exit code for a certificate that it does not trust.
const UNTRUSTED: i32 = 60;

#[test]
fn every_http_port_speaks_only_tls_to_other_hosts() {
    let hosts = Hosts::new(2);
    hosts.open(&[]);
    let authority = hosts[1].dir().join("tls/authority.pem");
    let authority = authority.display();
    let listening = on(&hosts[1], "ss -Hltn src 192.0.2.1").ok();
    let addresses = listening
        .lines()
        .filter_map(|line| line.split_whitespace().nth(3));
    let mut http_ports = 0;
    for address in addresses {
        let curl = |options: &str| on(&hosts[2], &format!("curl -s {options}://{address}/"));
        let plain = curl("http");
        if plain.code == 0 {
            http_ports += 1;
            assert!(plain.text().contains("use https://"), "{plain:?}");
            assert_eq!(curl("https").code, UNTRUSTED);
            curl(&format!("--cacert {authority} https")).ok();
        }
    }
    // The namenode's, the jobtracker's, the tasktracker's and the site.
    assert_eq!(http_ports, 4, "{listening}");
}

#[test]
fn an_operator_brings_a_certificate_of_their_own() {
    let hosts = Hosts::new(2);
    let master = &hosts[1];
    let make = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    let host = |name: &str, ip: &str| {
        format!(
            "{make} -CA ca.pem -CAkey ca.key -subj /CN=host -keyout {name}.key -out {name}.pem \
             -addext subjectAltName=IP:{ip} -addext basicConstraints=CA:false"
        )
    };
    on(
        master,
        &format!("{make} -subj /CN=Office -keyout ca.key -out ca.pem"),
    )
    .ok();
    on(master, &host("right", "192.0.2.1")).ok();
    on(master, &host("wrong", "192.0.2.7")).ok();

    let start = |certificate: &str, key: &str, authority: &str| {
        let line = format!(
            "start --listen 192.0.2.1 -D howdah.tls.certificate.file={certificate} \
             -D howdah.tls.key.file={key} -D howdah.tls.authority.file={authority}"
        );
        howdah(master, &line)
    };
    start("right.pem", "right.key", "").fails("an authority that this one has not pinned");
    start("wrong.pem", "wrong.key", "ca.pem").fails("cannot serve 192.0.2.1");
    start("right.pem", "wrong.key", "ca.pem").fails("is no key for");
    start("right.key", "right.key", "ca.pem").fails("cannot read PEM certificates");
    start("right.pem", "right.key", "ca.pem").ok();

    let office = master.local_dir().join("ca.pem");
    on(
        &hosts[2],
        &format!(
            "curl -s --cacert {} https://192.0.2.1:9870/",
            office.display()
        ),
    )
    .ok();
    hosts.join(2, &[]);
}
