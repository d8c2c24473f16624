import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Serves the Hive Metastore that comes with Spark, on Derby, at the port in its argument. Hive's own main
 * method cannot be bound to loopback.
 */
public class HiveServer {
  public static void main(String[] args) throws Exception {
    var conf = new HiveConf();
    var handler = RetryingHMSHandler.getProxy(conf, new HiveMetaStore.HMSHandler("server", conf, false), false);
    TxnDbUtil.prepDb(conf);
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    new TThreadPoolServer(new TThreadPoolServer.Args(socket)
        .processor(new TUGIBasedProcessor<>(handler)).transportFactory(new TUGIContainingTransport.Factory())).serve();
  }
}
