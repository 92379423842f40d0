package anydb;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.sql.SQLException;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.SocketFactory;

/**
 * Gives Unix sockets to a driver that takes a socket factory. A driver tells its factory only a host
 * and a port, so each socket's path is registered under a port number.
 */
public final class UnixSockets extends SocketFactory {
    private static final CopyOnWriteArrayList<SocketAddress> ADDRESSES = new CopyOnWriteArrayList<>();

    /** Gives the port that stands for a path. */
    static int register(String path) throws ReflectiveOperationException, SQLException {
        Class<?> type;
        try {
            type = Class.forName("java.net.UnixDomainSocketAddress");
        } catch (ClassNotFoundException older) {
            throw new SQLException("A Unix socket needs Java 16 or later. Name one with --java-home, or give --via odbc.");
        }
        SocketAddress address = (SocketAddress) type.getMethod("of", String.class).invoke(null, path);
        ADDRESSES.addIfAbsent(address);
        return ADDRESSES.indexOf(address) + 1;
    }

    static SocketAddress addressOf(int port) throws IOException {
        if (port < 1 || port > ADDRESSES.size()) {
            throw new IOException("no Unix socket is registered for port " + port);
        }
        return ADDRESSES.get(port - 1);
    }

    @Override
    public Socket createSocket() throws IOException {
        return new Socket(new UnixSocket()) {};
    }

    @Override
    public Socket createSocket(InetAddress host, int port) throws IOException {
        Socket socket = createSocket();
        socket.connect(new java.net.InetSocketAddress(host, port));
        return socket;
    }

    @Override
    public Socket createSocket(String host, int port) throws IOException {
        return createSocket(InetAddress.getLoopbackAddress(), port);
    }

    @Override
    public Socket createSocket(String host, int port, InetAddress localHost, int localPort) throws IOException {
        return createSocket(host, port);
    }

    @Override
    public Socket createSocket(InetAddress host, int port, InetAddress localHost, int localPort) throws IOException {
        return createSocket(host, port);
    }
}
