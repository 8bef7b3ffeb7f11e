package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.responses.LoadTableResponse;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;
import org.eclipse.jetty.server.Server;

/**
 * Iceberg's own REST adapter over its JdbcCatalog, on loopback. It vends the S3 settings with
 * each table. Arguments: a port, then the catalog's properties as KEY=VALUE.
 */
public class RestServer {
  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    JdbcCatalog catalog = new JdbcCatalog();
    catalog.initialize("java", properties);
    Map<String, String> vended = new HashMap<>(properties);
    vended.keySet().removeIf(key -> !key.startsWith("s3.") && !key.equals("client.region"));

    RESTCatalogAdapter adapter =
        new RESTCatalogAdapter(catalog) {
          @Override
          public <T extends RESTResponse> T handleRequest(
              Route route,
              Map<String, String> variables,
              HTTPRequest request,
              Class<T> type,
              Consumer<Map<String, String>> headers) {
            T response = super.handleRequest(route, variables, request, type, headers);
            if (response instanceof LoadTableResponse table) {
              table.config().putAll(vended);
            }
            return response;
          }
        };

    ServletContextHandler context = new ServletContextHandler();
    context.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    context.getServletHandler().setDecodeAmbiguousURIs(true);
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    // Names may contain escaped percent signs and dots.
    server.getConnectors()[0]
        .getConnectionFactory(HttpConnectionFactory.class)
        .getHttpConfiguration()
        .setUriCompliance(UriCompliance.UNSAFE);
    server.setHandler(context);
    server.start();
    server.join();
  }
}
