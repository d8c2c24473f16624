import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.TableIdentifier;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Serves a JDBC catalog as Iceberg's own REST catalog. Its arguments are the port, and the catalog's
 * name, URI and warehouse. Two more routes use the core library:
 *
 * <p>POST /expire?table=T expires snapshots. POST /plan?table=T&column=C&value=V counts the data and
 * delete files that a scan for that value reads.
 */
public class IcebergServer {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog();
    catalog.setConf(new Configuration());
    catalog.initialize(args[1], Map.of("uri", args[2], "warehouse", args[3], "jdbc.schema-version", "V1"));

    var library = new HttpServlet() {
      @Override
      protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException {
        var table = catalog.loadTable(TableIdentifier.parse(request.getParameter("table")));
        int files = 0;
        if (request.getServletPath().equals("/expire")) {
          table.expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
        } else {
          var filter = Expressions.equal(request.getParameter("column"), request.getParameter("value"));
          try (var tasks = table.newScan().filter(filter).planFiles()) {
            for (var task : tasks) {
              files += 1 + task.deletes().size();
            }
          }
        }
        response.getWriter().print(files);
      }
    };
    var routes = new ServletContextHandler();
    var holder = new ServletHolder(library);
    routes.addServlet(holder, "/expire");
    routes.addServlet(holder, "/plan");
    routes.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");

    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(routes);
    server.start();
    server.join();
  }
}
