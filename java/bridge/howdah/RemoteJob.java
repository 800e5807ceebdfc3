package howdah;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobPriority;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.util.ShutdownHookManager;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What a driver knows of a job. */
final class RemoteJob {
  private static final Logger LOG = LoggerFactory.getLogger("mapreduce.Job");
  /** Above that of the hook that closes the file systems. */
  private static final int COMMIT_PRIORITY = 100;

  private final JobID id;
  private final JobCommit commit;
  private final Runnable cleanUp;
  private volatile Report latest;

  /** {@code commit} is null unless the driver must run it. {@code cleanUp} runs when the job ends. */
  RemoteJob(JobID id, JobCommit commit, Runnable cleanUp) {
    this.id = id;
    this.commit = commit;
    this.cleanUp = cleanUp;
    if (commit != null) {
      ShutdownHookManager.get().addShutdownHook(() -> {
        try {
          awaitEnd();
        } catch (IOException error) {
          LOG.error("Cannot commit " + id, error);
        }
      }, COMMIT_PRIORITY, 365, TimeUnit.DAYS);
    }
  }

  /** The job as it is now. */
  Report refresh() throws IOException {
    return fetch(-1);
  }

  /** Waits until there is something new to say. */
  Report awaitChange() throws IOException {
    return fetch(latest == null ? -1 : latest.revision);
  }

  Report awaitEnd() throws IOException {
    Report report = awaitChange();
    while (!report.isJobComplete()) {
      report = awaitChange();
    }
    return report;
  }

  private Report fetch(long after) throws IOException {
    if (latest != null && latest.isJobComplete()) {
      return latest;
    }
    Report report = Report.read(Howdah.call(Link.Tag.REPORT, Link.message().string(id.toString()).number(after)));
    synchronized (this) {
      if (latest == null || !latest.isJobComplete()) {
        report.notes.stream().filter(note -> latest == null || !latest.notes.contains(note)).forEach(LOG::warn);
        if (report.isJobComplete()) {
          conclude(report);
        }
        latest = report;
      }
      return latest;
    }
  }

  private void conclude(Report report) {
    cleanUp.run();
    try {
      if (commit != null) {
        commit.end(report.getState());
      }
    } catch (IOException | RuntimeException error) {
      report.fail("Job commit failed: " + Failures.describe(error));
    }
  }

  /** A job at one moment. */
  static final class Report extends JobStatus {
    long revision;
    /** Attempts and their messages, in turn. */
    List<String> failures;
    private List<String> notes;
    private List<String> counters;

    private Report(JobID id, State state, float maps, float reduces, String user, String name, String url) {
      super(id, 1, maps, reduces, state == State.RUNNING ? 0 : 1, state, JobPriority.NORMAL, user, name, "", url);
    }

    static Report read(Input in) throws IOException {
      Report report = new Report(JobID.forName(in.string()), State.valueOf(in.string()),
          in.readLong() / 100f, in.readLong() / 100f, in.string(), in.string(), in.string());
      report.setStartTime(in.readLong());
      report.setFinishTime(in.readLong());
      report.setFailureInfo(in.string());
      report.revision = in.readLong();
      report.failures = in.strings();
      report.notes = in.strings();
      report.counters = in.strings();
      return report;
    }

    Counters counters() {
      Counters totals = new Counters();
      for (int at = 0; at < counters.size(); at += 3) {
        totals.findCounter(counters.get(at), counters.get(at + 1)).setValue(Long.parseLong(counters.get(at + 2)));
      }
      return totals;
    }

    private void fail(String cause) {
      setState(State.FAILED);
      setFailureInfo(cause);
    }
  }
}
