import com.fasterxml.jackson.databind.ObjectMapper;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import org.apache.spark.api.java.function.VoidFunction2;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.streaming.Trigger;

/** Serves one Spark session over HTTP, on the loopback port that its argument names. */
public class SparkServer {
  /** Either a statement, or a table to stream from until it has no more rows. */
  public record Request(String sql, String format, String stream, Map<String, String> options, String checkpoint) {}

  private static final ObjectMapper JSON = new ObjectMapper();
  // This lifts Iceberg's rule that an orphan is a day old. As a system property it would do much more.
  private static final SparkSession SPARK = SparkSession.builder().config("spark.testing", true).getOrCreate();

  public static void main(String[] args) throws IOException {
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])), 0);
    server.createContext("/", SparkServer::answer);
    server.setExecutor(Executors.newCachedThreadPool());
    server.start();
  }

  private static void answer(HttpExchange exchange) throws IOException {
    int status = 200;
    Object reply;
    try {
      SparkSession.setActiveSession(SPARK);
      var request = JSON.readValue(exchange.getRequestBody(), Request.class);
      var rows = request.sql() != null ? SPARK.sql(request.sql()).collectAsList() : stream(request);
      reply = rows.stream().map(SparkServer::toText).toList();
    } catch (Throwable failure) {
      var trace = new StringWriter();
      failure.printStackTrace(new PrintWriter(trace));
      status = 500;
      reply = trace.toString();
    }
    exchange.sendResponseHeaders(status, 0);
    JSON.writeValue(exchange.getResponseBody(), reply);
  }

  private static List<Row> stream(Request request) throws Exception {
    var rows = new ArrayList<Row>();
    VoidFunction2<Dataset<Row>, Long> collect = (batch, id) -> rows.addAll(batch.collectAsList());
    SPARK.readStream().format(request.format()).options(request.options()).load(request.stream())
        .writeStream().option("checkpointLocation", request.checkpoint())
        .trigger(Trigger.AvailableNow()).foreachBatch(collect)
        .start().awaitTermination();
    return rows;
  }

  private static List<String> toText(Row row) {
    var values = new ArrayList<String>();
    for (int i = 0; i < row.size(); i++) {
      values.add(row.get(i) instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : row.isNullAt(i) ? null : row.get(i).toString());
    }
    return values;
  }
}
