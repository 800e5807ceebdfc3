//! What the job pages say, checked through their JSON.

use serde_json::json;

use crate::Site;

/// Runs `howdah`, and returns the path of the page that it names.
fn run_job(site: &Site, args: &[&str]) -> String {
    let stderr = site.cluster.howdah(args).stderr;
    let announced = format!("The url to track the job: {}", site.url);
    let (_, path) = stderr.split_once(&announced).expect(&stderr);
    path.lines().next().unwrap().to_owned()
}

#[test]
fn a_job_shows_its_flow_skew_and_attempts_after_a_restart_too() {
    let site = Site::start(2);
    site.cluster
        .sh("mkdir in; for n in $(seq 60); do echo to be or not to be > in/$n; done")
        .ok();
    site.cluster.howdah(["dfs", "-put", "in", "/in"]).ok();
    let settings = [
        "-Dmapreduce.job.reduces=2",
        "-Dmy.db.password=hunter2",
        "-Dfs.azure.account.key.me.blob.core.windows.net=hunter2",
        "-DMY_API_KEY=hunter2",
        "-Dmy.db=postgres://me:hunter2@db/sales",
        "-Dmapreduce.jdbc.url=jdbc:mysql://db/sales?user=me&password=hunter2",
        "-Dmy.key.store=abfs://box@me:443/in",
    ];
    let command = [
        &["jar", "examples", "wordcount"],
        &settings[..],
        &["/in", "/out"],
    ];
    let path = run_job(&site, &command.concat());
    let job = site.data(&path);
    assert_eq!(job["state"], "succeeded");
    let records =
        |stage: usize| ["input", "output"].map(|it| job["flow"][stage][it]["records"].clone());
    let flow = json!([records(0), records(1), records(2), records(3)]);
    assert_eq!(flow, json!([[60, 360], [360, 240], [240, 240], [240, 4]]));
    assert_eq!(
        job["flow"][3]["output"]["bytes"],
        site.cluster.cat("/out/part-*").len()
    );
    let of_reducers = |field: &str| -> u64 {
        let reducers = job["skew"]["largest"].as_array().unwrap().iter();
        reducers.map(|it| it[field].as_u64().unwrap()).sum()
    };
    assert_eq!(of_reducers("records"), 240);
    assert_eq!(job["flow"][2]["output"]["bytes"], of_reducers("bytes"));
    assert_eq!(job["settings"]["mapreduce.job.reduces"], "2");
    assert_eq!(job["settings"]["my.key.store"], "abfs://box@me:443/in");
    let page = site.shows(
        &format!("GET {path}"),
        200,
        &["href=\"/files/out\"", "my.db.password"],
    );
    assert!(!page.contains("hunter2") && !job.to_string().contains("hunter2"));

    let maps = site.data(&format!("{path}/attempts?kind=map&state=succeeded&page=2"));
    assert_eq!((&maps["total"], &maps["pages"]), (&json!(60), &json!(2)));
    assert_eq!(maps["attempts"][0]["task"], 50);
    assert_eq!(maps["attempts"][0]["locality"], "node");
    assert_eq!(site.data(&format!("{path}/attempts?node=none"))["total"], 0);

    site.cluster.restart();
    assert_eq!(site.data(&path), job);
    assert_eq!(site.data("/jobs?search=WORD&state=succeeded")["total"], 1);
    assert_eq!(site.data("/jobs?search=other")["total"], 0);
    assert_eq!(site.data("/jobs?state=failed")["counts"]["succeeded"], 1);
}

#[test]
fn a_slow_job_says_why() {
    let site = Site::start(1);
    site.cluster.put("/in", "x");
    let mapper = "case $mapreduce_task_attempt_id in *_0) exit 1;; esac; yes common | head -120000";
    site.cluster
        .write_local("m.sh", format!("{mapper}; seq 30"));
    let job = "streaming -input /in -output /out -file m.sh -numReduceTasks 3 -reducer uniq";
    let args: Vec<_> = job.split(' ').chain(["-mapper", "sh m.sh"]).collect();
    let path = run_job(&site, &args);
    let findings = [
        "1 attempt failed",
        "one of 3, got 100% of the records",
        "120,030 records were shuffled to make 31 results",
        "Map 0 retry: succeeded",
    ];
    site.shows(&format!("GET {path}"), 200, &findings);
}
