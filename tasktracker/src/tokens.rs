//! The token that a job's tasks are given in place of the cluster's secret.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;

use protocol::jobs::worker::Task;
use protocol::settings::keys;
use protocol::trust::{Claims, Grant, Secret, Signer, TokenFile};
use protocol::{Context, Result, Settings, control};

pub struct TaskTokens {
    pub signer: Signer,
    secret: Secret,
    directions: Settings,
}

impl TaskTokens {
    pub fn new(settings: &Settings, secret: &Secret) -> Self {
        let mut directions = control::directions(settings);
        // Daemons that were started by hand may work on another HDFS, which knows no token of ours.
        if directions.get(keys::NAMENODE_CONTROL_ADDRESS).is_none() {
            directions.remove(keys::DEFAULT_FS);
        }
        Self {
            signer: Signer::new(secret),
            secret: secret.clone(),
            directions,
        }
    }

    /// Names the job's token file in the settings of `task`, whose directories must exist. The file
    /// lies beside them, and goes with the job's folder.
    pub fn give(&self, task: &mut Task) -> Result<()> {
        let path = task.work_dir.with_file_name("token");
        task.node_settings.set(keys::TOKEN_FILE, path.display());
        if let Some(pinned) = self.directions.get(keys::TLS_PINNED) {
            task.node_settings.set(keys::TLS_PINNED, pinned);
        }
        if path.exists() {
            return Ok(());
        }
        let claims = Claims::lasting(&task.job.user, Grant::Task(task.attempt.task.job));
        let file = TokenFile::new(self.signer.sign(&claims), &self.directions, &self.secret);
        // Under another name first, since a second attempt may already be looking for it.
        let (bytes, draft) = (file.to_bytes()?, task.scratch_dir.join("token"));
        let created = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft);
        let written = created.and_then(|mut file| file.write_all(&bytes));
        let renamed = written.and_then(|()| fs::rename(&draft, &path));
        renamed.context(|| format!("cannot write {}", path.display()))
    }
}
