import org.apache.iceberg.BaseTable;
import org.apache.iceberg.Files;
import org.apache.iceberg.StaticTableOperations;
import org.apache.iceberg.TableScan;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.FileIO;
import org.apache.iceberg.io.InputFile;
import org.apache.iceberg.io.OutputFile;

/**
 * Times Iceberg Java opening a table and planning a scan, for race.py. It reads no data file.
 *
 * <p>Takes {@code METADATA_FILE COLUMNS|- COLUMN=NUMBER|-}. After a warm-up, it prints for each input line the duration
 * of one more run and the number of files planned.
 */
public class Plan {
  private static final long WARM_UP_NANOS = 6_000_000_000L;

  void main(String[] args) throws Exception {
    for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOS; ) {
      plan(args);
    }
    IO.println("ready");
    while (IO.readln() != null) {
      long start = System.nanoTime();
      int files = plan(args);
      IO.println((System.nanoTime() - start) / 1e9 + " " + files);
    }
  }

  private static int plan(String[] args) throws Exception {
    TableScan scan = new BaseTable(new StaticTableOperations(args[0], new LocalFiles()), "t").newScan();
    if (!args[1].equals("-")) {
      scan = scan.select(args[1].split(","));
    }
    if (!args[2].equals("-")) {
      String[] sides = args[2].split("=");
      scan = scan.filter(Expressions.equal(sides[0], Long.parseLong(sides[1])));
    }
    int files = 0;
    try (var tasks = scan.planFiles()) {
      for (var _ : tasks) {
        files++;
      }
    }
    return files;
  }

  /** Avoids the overhead of Hadoop's file system. */
  private static class LocalFiles implements FileIO {
    public InputFile newInputFile(String path) {
      return Files.localInput(path);
    }

    public OutputFile newOutputFile(String path) {
      throw new UnsupportedOperationException("planning writes nothing");
    }

    public void deleteFile(String path) {
      throw new UnsupportedOperationException("planning deletes nothing");
    }
  }
}
