package howdah;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.mapred.TIPStatus;
import org.apache.hadoop.mapreduce.Cluster;
import org.apache.hadoop.mapreduce.ClusterMetrics;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.QueueAclsInfo;
import org.apache.hadoop.mapreduce.QueueInfo;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskID;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskTrackerInfo;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.security.token.delegation.DelegationTokenIdentifier;
import org.apache.hadoop.mapreduce.v2.LogParams;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.authorize.AccessControlList;
import org.apache.hadoop.security.token.Token;
import org.slf4j.LoggerFactory;

/**
 * Hadoop's view of the cluster.
 *
 * <p>Hadoop's client waits for a job by polling. Inside those loops, and nowhere else, one call
 * waits for news instead, so the driver wakes as the job ends.
 */
final class HowdahClient implements ClientProtocol {
  private static final Map<String, RemoteJob> JOBS = new ConcurrentHashMap<>();
  private static final AtomicInteger NAMES = new AtomicInteger();

  private final Configuration conf;

  HowdahClient(Configuration conf) {
    this.conf = conf;
  }

  /** Hadoop asks this of the client that it made from a job's settings, before it copies the job's files. */
  @Override
  public JobID getNewJobID() {
    JobFiles.cacheInPlace(conf);
    return new org.apache.hadoop.mapred.JobID("pending", NAMES.incrementAndGet());
  }

  @Override
  public JobStatus submitJob(JobID id, String folder, Credentials credentials) throws IOException, InterruptedException {
    try {
      RemoteJob job = Submitter.submit(id, new Path(folder));
      JOBS.put(id.toString(), job);
      return job.refresh();
    } catch (ReflectiveOperationException missing) {
      throw new IOException(missing);
    }
  }

  @Override
  public JobStatus getJobStatus(JobID id) throws IOException {
    if (!isInside("waitForCompletion") || isInside("monitorAndPrintJob")) {
      return job(id).refresh();
    }
    boolean wasRunning = !job(id).refresh().isJobComplete();
    JobStatus ended = job(id).awaitEnd();
    if (wasRunning && ended.getState() == JobStatus.State.FAILED) {
      LoggerFactory.getLogger(Job.class).error("Job {} failed: {}", id, ended.getFailureInfo());
    }
    return ended;
  }

  @Override
  public TaskCompletionEvent[] getTaskCompletionEvents(JobID id, int first, int most) throws IOException {
    List<String> failures = (isInside("monitorAndPrintJob") ? job(id).awaitChange() : job(id).refresh()).failures;
    List<TaskCompletionEvent> events = new ArrayList<>();
    for (int index = first; index < failures.size() / 2 && events.size() < most; index++) {
      TaskAttemptID attempt = TaskAttemptID.forName(failures.get(2 * index));
      events.add(new TaskCompletionEvent(index, attempt, attempt.getTaskID().getId(),
          attempt.getTaskType() == TaskType.MAP, TaskCompletionEvent.Status.FAILED, ""));
    }
    return events.toArray(TaskCompletionEvent[]::new);
  }

  @Override
  public String[] getTaskDiagnostics(TaskAttemptID attempt) throws IOException {
    List<String> failures = job(attempt.getJobID()).refresh().failures;
    int at = failures.indexOf(attempt.toString());
    return at < 0 ? new String[0] : new String[] {failures.get(at + 1)};
  }

  @Override
  public Counters getJobCounters(JobID id) throws IOException {
    return job(id).refresh().counters();
  }

  /** Each task as its latest attempt left it. */
  @Override
  public TaskReport[] getTaskReports(JobID id, TaskType type) throws IOException {
    Map<TaskID, TaskReport> tasks = new TreeMap<>();
    for (Input in = Howdah.call(Link.Tag.ATTEMPTS, Link.message().string(id.toString())); in.available() > 0; ) {
      var task = org.apache.hadoop.mapred.TaskAttemptID.forName(in.string()).getTaskID();
      String state = in.string();
      tasks.put(task, new TaskReport(task, in.readLong() / 1e6f, in.string(), new String[0],
          state.equals("SUCCEEDED") ? TIPStatus.COMPLETE : TIPStatus.valueOf(state),
          in.readLong(), in.readLong(), new Counters()));
    }
    return tasks.values().stream().filter(task -> task.getTaskID().getTaskType() == type).toArray(TaskReport[]::new);
  }

  @Override
  public void killJob(JobID id) throws IOException {
    Howdah.call(Link.Tag.KILL, Link.message().string(id.toString()));
    job(id).refresh();
  }

  @Override
  public JobStatus[] getAllJobs() throws IOException {
    List<JobStatus> jobs = new ArrayList<>();
    for (Input in = Howdah.call(Link.Tag.LIST, Link.message()); in.available() > 0; ) {
      jobs.add(RemoteJob.Report.read(in));
    }
    return jobs.toArray(JobStatus[]::new);
  }

  @Override
  public ClusterMetrics getClusterMetrics() throws IOException {
    Input in = Howdah.call(Link.Tag.TRACKERS, Link.message());
    int trackers = in.strings().size();
    int slots = (int) in.readLong();
    int running = (int) in.readLong();
    return new ClusterMetrics(running, 0, running, 0, 0, 0, slots, slots, JOBS.size(), trackers, 0, 0);
  }

  @Override
  public TaskTrackerInfo[] getActiveTrackers() throws IOException {
    return Howdah.call(Link.Tag.TRACKERS, Link.message()).strings().stream()
        .map(TaskTrackerInfo::new).toArray(TaskTrackerInfo[]::new);
  }

  /** A new name each time: Hadoop would refuse a folder that is not owned by HADOOP_USER_NAME. */
  @Override
  public String getStagingAreaDir() {
    return getSystemDir() + "/staging-" + NAMES.incrementAndGet();
  }

  @Override
  public String getSystemDir() {
    return "file:" + Howdah.DIR;
  }

  private static RemoteJob job(JobID id) {
    return JOBS.computeIfAbsent(id.toString(), name -> new RemoteJob(id, null, () -> {}));
  }

  private static boolean isInside(String method) {
    return StackWalker.getInstance().walk(frames -> frames.anyMatch(
        frame -> frame.getClassName().equals(Job.class.getName()) && frame.getMethodName().equals(method)));
  }

  // Howdah has one queue, and no priorities, blacklist, delegation tokens or history files.

  @Override
  public String getFilesystemName() {
    return "file:///";
  }

  @Override
  public Cluster.JobTrackerStatus getJobTrackerStatus() {
    return Cluster.JobTrackerStatus.RUNNING;
  }

  @Override
  public long getTaskTrackerExpiryInterval() {
    return 0;
  }

  @Override
  public TaskTrackerInfo[] getBlacklistedTrackers() {
    return new TaskTrackerInfo[0];
  }

  @Override
  public AccessControlList getQueueAdmins(String queue) {
    return new AccessControlList(" ");
  }

  @Override
  public QueueInfo getQueue(String name) {
    return new QueueInfo(name, "");
  }

  @Override
  public QueueInfo[] getQueues() {
    return new QueueInfo[] {getQueue("default")};
  }

  @Override
  public QueueInfo[] getRootQueues() {
    return getQueues();
  }

  @Override
  public QueueInfo[] getChildQueues(String parent) {
    return new QueueInfo[0];
  }

  @Override
  public QueueAclsInfo[] getQueueAclsForCurrentUser() {
    return new QueueAclsInfo[0];
  }

  @Override
  public void setJobPriority(JobID id, String priority) {}

  @Override
  public boolean killTask(TaskAttemptID attempt, boolean fail) throws IOException {
    throw new IOException("Howdah kills whole jobs only");
  }

  @Override
  public String getJobHistoryDir() {
    return getSystemDir();
  }

  @Override
  public LogParams getLogFileParams(JobID id, TaskAttemptID attempt) throws IOException {
    throw new IOException("`howdah job -logs " + id + "` prints the logs");
  }

  @Override
  public Token<DelegationTokenIdentifier> getDelegationToken(Text renewer) {
    return null;
  }

  @Override
  public long renewDelegationToken(Token<DelegationTokenIdentifier> token) {
    return 0;
  }

  @Override
  public void cancelDelegationToken(Token<DelegationTokenIdentifier> token) {}

  @Override
  public long getProtocolVersion(String protocol, long clientVersion) {
    return versionID;
  }

  @Override
  public ProtocolSignature getProtocolSignature(String protocol, long clientVersion, int methods) {
    return new ProtocolSignature(versionID, null);
  }
}
