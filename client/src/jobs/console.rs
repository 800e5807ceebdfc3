//! What a running job prints on standard error: Hadoop's log lines, which tools such as mrjob
//! parse, or progress bars for a person who typed `howdah` at a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use protocol::jobs::{Counter, Counters, JobId, JobReport, JobState, Wait};

const JOB: &str = "mapreduce.Job";

/// mrjob runs `hadoop` on a pseudo-terminal, so a terminal alone does not mean a person.
static FOR_A_PERSON: LazyLock<bool> =
    LazyLock::new(|| protocol::invoked_as_howdah() && io::stderr().is_terminal());

/// Prints one record in Hadoop's log format, or only its message for a person at a terminal.
pub fn log(level: &str, logger: &str, message: impl Display) {
    let message = printable(&message.to_string());
    let record = if *FOR_A_PERSON {
        format!("{message}\n")
    } else {
        let time = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
        format!("{time} {level} {logger}: {message}\n")
    };
    // A job must not fail because nobody reads its log.
    let _ = io::stderr().write_all(record.as_bytes());
}

/// Prints that a job has been accepted, and the URL of its page.
pub(super) fn log_submission(job: JobId, page: Option<String>) {
    if !*FOR_A_PERSON {
        let application = job.to_string().replacen("job", "application", 1);
        let submitted = format_args!("Submitted application {application}");
        log("INFO", "impl.YarnClientImpl", submitted);
    }
    if let Some(page) = page {
        log(
            "INFO",
            JOB,
            format_args!("The url to track the job: {page}"),
        );
    }
}

/// Prints how a job ended. A failure comes last, where the eye lands, and opens with the user's
/// own error.
pub fn log_outcome(report: &JobReport) {
    let JobReport { id, state, .. } = report;
    for note in &report.notes {
        log("WARN", JOB, note);
    }
    if *state == JobState::Succeeded {
        log("INFO", JOB, format_args!("Job {id} completed successfully"));
        log("INFO", JOB, counter_report(&report.counters));
        return;
    }
    log(
        "INFO",
        JOB,
        format_args!("Job {id} failed with state {state}"),
    );
    if let Some(failure) = &report.failure {
        log("ERROR", JOB, failure);
    }
}

/// `Counters: N` and the groups under it, as Hadoop prints them, with no final newline.
pub fn counter_report(counters: &Counters) -> String {
    let mut rows: Vec<(&str, &str, i64)> = Vec::new();
    for (title, group) in Counter::GROUPS {
        let total = |it: &Counter| Some((*title, it.label, counters.get(it.group, it.name)?));
        rows.extend(group.iter().filter_map(total));
    }
    let known = || Counter::GROUPS.iter().flat_map(|(_, group)| *group);
    let own = counters.iter().filter(|(group, name, _)| {
        !known().any(|counter| (counter.group, counter.name) == (*group, *name))
    });
    // Hadoop puts the job's own groups before those of the input and output formats.
    let formats = rows.iter().position(|row| row.0.starts_with("File "));
    let formats = formats.unwrap_or(rows.len());
    rows.splice(formats..formats, own);

    let mut report = format!("Counters: {}", rows.len());
    for group in rows.chunk_by(|a, b| a.0 == b.0) {
        let _ = write!(report, "\n\t{}", one_line(group[0].0));
        for (_, label, total) in group {
            let _ = write!(report, "\n\t\t{}={total}", one_line(label));
        }
    }
    report
}

/// Shows each change in a running job once.
pub(super) struct Console {
    bars: Option<(MultiProgress, [ProgressBar; 2])>,
    percents: Option<[u8; 2]>,
    waits: Vec<Wait>,
    failures: usize,
}

impl Console {
    pub(super) fn new(job: JobId) -> Self {
        log("INFO", JOB, format_args!("Running job: {job}"));
        let bars = FOR_A_PERSON.then(|| {
            let style = ProgressStyle::with_template("{prefix:>6} {bar:40} {pos:>3}%  {msg}");
            let style = style.expect("the template is valid");
            let all = MultiProgress::new();
            let bar = |name| ProgressBar::new(100).with_prefix(name);
            let bars = ["map", "reduce"].map(|name| all.add(bar(name).with_style(style.clone())));
            (all, bars)
        });
        Self {
            bars,
            percents: None,
            waits: Vec::new(),
            failures: 0,
        }
    }

    pub(super) fn show(&mut self, report: &JobReport) {
        if let Some(wait) = report.waiting.filter(|wait| !self.waits.contains(wait)) {
            self.waits.push(wait);
            self.say(format_args!("Job {} is waiting for {wait}", report.id));
        }
        for (attempt, message) in report.failed_attempts.iter().skip(self.failures) {
            let headline = format!("Task Id : {attempt}, Status : FAILED");
            // A person reads the error once, at the end; a tool looks for it here.
            let shown = match self.bars {
                Some(_) => message.lines().next().unwrap_or_default(),
                None => message.trim_end(),
            };
            self.say(format_args!("{headline}\n{shown}"));
        }
        self.failures = report.failed_attempts.len();

        let phases = [report.maps, report.reduces];
        let percents @ [map, reduce] = phases.map(|phase| phase.percent);
        if let Some((_, bars)) = &self.bars {
            for (bar, phase) in bars.iter().zip(phases).filter(|it| it.1.total > 0) {
                bar.set_message(format!("{} of {} tasks", phase.done, phase.total));
                bar.set_position(phase.percent.into());
            }
        } else if self.percents.replace(percents) != Some(percents) {
            self.say(format_args!(" map {map}% reduce {reduce}%"));
        }
    }

    fn say(&self, message: impl Display) {
        match &self.bars {
            Some((all, _)) => all.suspend(|| log("INFO", JOB, message)),
            None => log("INFO", JOB, message),
        }
    }
}

/// `text` with its control characters spelled out, tabs and newlines aside, so that a task's words
/// cannot drive the terminal.
pub(super) fn printable(text: &str) -> String {
    escape(text, |c| c.is_control() && c != '\n' && c != '\t')
}

/// `text` with all its control characters spelled out, so that it cannot forge a row.
pub(super) fn one_line(text: &str) -> String {
    escape(text, char::is_control)
}

fn escape(text: &str, unsafe_char: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if unsafe_char(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_print_in_hadoops_order_and_stay_text() {
        let mut counters = Counters::default();
        counters.count(Counter::BYTES_READ, 7);
        counters.add("Mine", "bad\nrow", -2);
        counters.count(Counter::DATA_LOCAL_MAPS, 1);
        counters.count(Counter::TOTAL_LAUNCHED_MAPS, 2);
        assert_eq!(
            counter_report(&counters),
            "Counters: 4\n\tJob Counters \n\t\tLaunched map tasks=2\n\t\tData-local map tasks=1\
             \n\tMine\n\t\tbad\\nrow=-2\n\tFile Input Format Counters \n\t\tBytes Read=7"
        );
    }
}
