//! Another user of the machine, `nobody`, beside a cluster that holds a private file.
//!
//! Each refusal stands beside the same request for a public file, which shows that it is the
//! permission that refuses.

use std::fs::{self, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use protocol::settings::keys;

use crate::Site;
use crate::common::{HOWDAH, Output, run, wait_until};

fn site_with_files() -> Site {
    let site = Site::start(1);
    site.send("PUT /private?op=CREATE&permission=600", "for the owner");
    site.send("PUT /public?op=CREATE&permission=644", "for all");
    // Only the cluster's own directory may stand in the way, not the test's around it.
    let local = site.cluster.local_dir();
    for dir in local.ancestors().take(2) {
        fs::set_permissions(dir, Permissions::from_mode(0o755)).unwrap();
    }
    // The build directory may be closed to others. `cp`, because a file that this process has had
    // open for writing can still be busy when it is run.
    run(site.cluster.program("cp").args([HOWDAH, "howdah"])).ok();
    site
}

fn as_nobody(site: &Site, args: &[&str]) -> Output {
    let whoami = run(&mut nobodys_command(site, &["id", "-un"])).text();
    assert_eq!(
        whoami, "nobody\n",
        "these tests need root, or sudo with no password"
    );
    run(&mut nobodys_command(site, args))
}

/// Runs `env` with `args`, so they may begin with variables.
fn nobodys_command(site: &Site, args: &[&str]) -> Command {
    let switch: &[&str] = if rustix::process::geteuid().is_root() {
        &[
            "setpriv",
            "--reuid=65534",
            "--regid=65534",
            "--clear-groups",
        ]
    } else {
        &["sudo", "-n", "-u", "nobody"]
    };
    let mut command = Command::new(switch[0]);
    command
        .args(&switch[1..])
        .args(["env", "-i", "PATH=/usr/bin:/bin"])
        .args(args);
    command.current_dir(site.cluster.local_dir());
    command
}

#[test]
fn the_shell_and_hdfs_protocol_refuse_a_private_file_under_any_claimed_name() {
    let site = site_with_files();
    let (fs, owner) = (
        site.cluster.status().fs,
        protocol::trust::current_user().unwrap(),
    );
    let dfs = |claimed: &str, args: &[&str]| {
        let name = format!("HADOOP_USER_NAME={claimed}");
        as_nobody(
            &site,
            &[&[&*name, "./howdah", "dfs", "-fs", &fs], args].concat(),
        )
    };
    assert_eq!(dfs("", &["-cat", "/public"]).ok(), "for all");
    for claimed in ["", "root", &owner, "hdfs"] {
        assert_eq!(
            dfs(claimed, &["-cat", "/private"])
                .fails("Permission denied")
                .text(),
            ""
        );
        dfs(claimed, &["-chmod", "644", "/private"]).fails("Permission denied");
    }
}

#[test]
fn webhdfs_and_pages_act_as_their_caller_and_jobs_are_the_owners() {
    let site = site_with_files();
    let curl = |method: &str, target: &str| {
        let url = format!("{}{target}", site.url);
        as_nobody(
            &site,
            &["curl", "-sSL", "-w", " %{http_code}", "-X", method, &url],
        )
        .ok()
    };
    assert_eq!(curl("GET", "/webhdfs/v1/public?op=OPEN"), "for all 200");
    // The owner's connection to the namenode is cached by now, and must not be lent.
    assert_eq!(site.read("GET /private?op=OPEN"), b"for the owner");
    site.ok("PUT /?op=SETPERMISSION&permission=777");
    for claim in [
        "",
        "&user.name=root",
        "&doas=root",
        "&user.name=nobody&doas=root",
    ] {
        for (method, op) in [
            ("GET", "OPEN"),
            ("GET", "GETFILECHECKSUM"),
            ("GET", "GET_BLOCK_LOCATIONS"),
            ("PUT", "CREATE&overwrite=true"),
            ("PUT", "SETPERMISSION&permission=644"),
            ("POST", "APPEND"),
        ] {
            let answer = curl(method, &format!("/webhdfs/v1/private?op={op}{claim}"));
            assert!(
                answer.contains("AccessControlException") && answer.ends_with(" 403"),
                "{op}: {answer}"
            );
        }
    }

    site.ok("PUT /?op=SETPERMISSION&permission=755");
    site.cluster
        .howdah(["jar", "examples", "pi", "1", "1"])
        .ok();
    let job = site.data("/jobs")["jobs"][0].clone();
    let (job, name) = (job["id"].as_str().unwrap(), job["name"].as_str().unwrap());
    let attempt = site.data(&format!("/jobs/{job}/attempts"))["attempts"][0]["id"].clone();
    for prefix in ["", "/api/v1"] {
        let public = curl("GET", &format!("{prefix}/files/public"));
        assert!(public.contains("for all") && public.ends_with(" 200"));
        for path in [
            "/files/private".to_owned(),
            "/jobs".to_owned(),
            format!("/jobs/{job}"),
            format!("/jobs/{job}/attempts"),
            format!("/jobs/{job}/attempts/{}", attempt.as_str().unwrap()),
        ] {
            assert!(
                curl("GET", &format!("{prefix}{path}")).ends_with(" 403"),
                "{path}"
            );
        }
    }
    assert!(curl("POST", &format!("/api/v1/jobs/{job}/kill")).ends_with(" 403"));
    assert!(curl("DELETE", "/api/v1/files/public").ends_with(" 403"));
    site.shows("GET /", 200, &[job, name]);
    for path in ["/", "/api/v1/overview", "/nodes", "/metrics"] {
        let page = curl("GET", path);
        assert!(page.ends_with(" 200") && !page.contains(job), "{page}");
    }
}

#[test]
fn the_clusters_directory_is_closed() {
    let site = site_with_files();
    site.cluster.write_local("beside", "readable");
    assert_eq!(
        as_nobody(&site, &["cat", "../local/beside"]).ok(),
        "readable"
    );
    // Even if the directory itself was opened, or existed before with other things in it.
    for mode in [0o700, 0o755] {
        let dir = site.cluster.dir();
        assert_eq!(dir.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions(dir, Permissions::from_mode(mode)).unwrap();
        let readable = as_nobody(
            &site,
            &["find", dir.to_str().unwrap(), "-mindepth", "1", "-readable"],
        );
        assert_eq!(readable.fails("Permission denied").text(), "");
    }
}

#[test]
fn the_secret_is_not_sent_to_another_user_who_has_taken_a_daemons_port() {
    let site = site_with_files();
    let address = site
        .cluster
        .settings()
        .require(keys::JOBTRACKER_ADDRESS)
        .unwrap()
        .to_owned();
    site.cluster.howdah(["stop", "jobtracker"]).ok();
    let listen = format!("{}={address}", keys::HTTP_ADDRESS);
    let namenode = format!("{}={}", keys::DEFAULT_FS, site.cluster.status().fs);
    // Any server will do. This one ends when its stdin does.
    site.cluster.write_local("secret", "of another cluster");
    let own = format!(
        "-D {}=secret -D {}={address}",
        keys::SECRET_FILE,
        keys::NAMENODE_CONTROL_ADDRESS
    );
    let script = &format!("./howdah web -D $0 -D $1 {own} & read -r line; kill $!");
    let mut server = nobodys_command(&site, &["sh", "-c", script, &listen, &namenode]);
    let mut server = server
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the port is taken", || TcpStream::connect(&address).is_ok());

    site.cluster
        .howdah(["job", "-list"])
        .fails("another user holds that port");
    let by_name = address.replace("127.0.0.1", "localhost");
    site.cluster
        .howdah(["job", "-jt", &by_name, "-list"])
        .fails("another user holds that port");
    server.wait().unwrap();
}
