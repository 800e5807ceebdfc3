use std::fs;
use std::path::Path;

use tempfile::TempDir;

use super::*;
use crate::fs::FileSystems;

/// Plans the output `out` of a job with two reducers.
fn plan(dir: &TempDir, claim: Option<&str>) -> (Staging, [AttemptId; 2]) {
    let mut settings = Settings::default();
    if let Some(claim) = claim {
        settings.set(Staging::CLAIM_KEY, claim);
    }
    let output = format!("file://{}/out", dir.path().display());
    let file_systems = FileSystems::new(Settings::default(), "ann".into());
    let (fs, output) = file_systems.resolve(&output).unwrap();
    let attempt = |index| format!("attempt_1_0001_r_00000{index}_0").parse().unwrap();
    let attempts: [AttemptId; 2] = [0, 1].map(attempt);
    let staging = Staging::plan(fs, &output, attempts[0].task.job, &settings);
    (staging.unwrap(), attempts)
}

/// Writes a part file where a worker would.
fn write(staging: &Staging, id: AttemptId) {
    let dir = match staging.claim() {
        Some(_) => format!("{}/_temporary/{}/{}", staging.output, id.number, id.task),
        None => Staging::attempt_dir(&staging.dir, id),
    };
    fs::create_dir_all(&dir).unwrap();
    fs::write(format!("{dir}/part-{}", id.task.index), "").unwrap();
}

fn names(dir: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(dir).unwrap().map(|it| it.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|it| it.into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn publishing_carries_on_after_each_of_its_steps() {
    for claim in [None, Some("new")] {
        for steps in 0..=4 {
            let dir = tempfile::tempdir().unwrap();
            let (staging, winners) = plan(&dir, claim);
            staging.make().unwrap();
            winners.iter().for_each(|id| write(&staging, *id));
            let written = staging.written(&winners).unwrap();
            let into = claim.map_or(&written[1], |_| &staging.output);
            for step in 0..steps {
                match step {
                    0 => staging.merge(&written[0], into),
                    1 => staging.mark_success(into),
                    2 => staging.publish(&written),
                    _ => staging.remove(),
                }
                .unwrap();
            }
            staging.publish(&written).unwrap();
            staging.remove().unwrap();
            assert_eq!(names(&dir), ["out"]);
            assert_eq!(names(&staging.output), ["_SUCCESS", "part-0", "part-1"]);
        }
    }
}

#[test]
fn output_that_was_removed_is_not_taken_for_published() {
    for claim in [None, Some("new")] {
        let dir = tempfile::tempdir().unwrap();
        let (staging, winners) = plan(&dir, claim);
        staging.make().unwrap();
        let written = staging.written(&winners).unwrap();
        staging.remove().unwrap();
        assert_eq!(staging.publish(&written), Err(staging.removed()));
        assert!(names(&dir).is_empty());
    }
}

#[test]
fn a_claim_that_was_not_completed_leaves_nothing_and_takes_nothing() {
    let dir = tempfile::tempdir().unwrap();
    let (staging, _) = plan(&dir, Some("new"));
    fs::create_dir_all(dir.path().join("out/theirs")).unwrap();
    assert_eq!(staging.make().unwrap_err().kind(), ErrorKind::AlreadyExists);
    staging.remove().unwrap();
    assert_eq!(names(&dir), ["out"]);
    assert_eq!(names(&staging.output), ["theirs"]);
}

#[test]
fn what_is_written_after_a_claim_has_ended_is_removed_and_nothing_else() {
    for others in [&[][..], &["_SUCCESS"], &["_temporary/made_by_job_1_0002"]] {
        let dir = tempfile::tempdir().unwrap();
        let (staging, [committed, running]) = plan(&dir, Some("new"));
        let make = |path: &str| fs::create_dir_all(join(&staging.output, path)).unwrap();
        others.iter().for_each(|path| make(path));
        write(&staging, committed);
        make(&format!("_temporary/0/_temporary/{running}"));
        staging.remove().unwrap();
        match others {
            [other] => {
                let kept = Path::new(&staging.output).join(other);
                assert_eq!(names(kept.parent().unwrap()), [name(other)]);
                assert_eq!(names(&staging.output).len(), 1);
            }
            _ => assert!(names(&dir).is_empty()),
        }
    }
}
