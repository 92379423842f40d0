package anydb;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;

/** A Unix socket behind java.net.Socket. Java offers one only as a channel, which has no read timeout. */
final class UnixSocket extends SocketImpl {
    private static final int BUFFER_BYTES = 64 * 1024;

    private SocketChannel channel;
    private Selector readable;
    private Selector writable;
    private volatile int timeoutMilliseconds;

    @Override
    protected void connect(SocketAddress standIn, int timeout) throws IOException {
        connect(InetAddress.getLoopbackAddress(), ((InetSocketAddress) standIn).getPort());
    }

    @Override
    protected void connect(String host, int standIn) throws IOException {
        connect(InetAddress.getLoopbackAddress(), standIn);
    }

    @Override
    protected void connect(InetAddress host, int standIn) throws IOException {
        address = host;
        port = standIn;
        channel = SocketChannel.open(UnixSockets.addressOf(standIn));
        channel.configureBlocking(false);
        readable = Selector.open();
        channel.register(readable, SelectionKey.OP_READ);
        writable = Selector.open();
        channel.register(writable, SelectionKey.OP_WRITE);
    }

    /** False if the time ran out. Zero waits without end. */
    private static boolean await(Selector selector, int milliseconds) throws IOException {
        try {
            selector.selectedKeys().clear();
            return selector.select(milliseconds) > 0 || milliseconds == 0;
        } catch (ClosedSelectorException closed) {
            throw new SocketException("Socket closed");
        }
    }

    @Override
    protected InputStream getInputStream() {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
            }

            @Override
            public int read(byte[] bytes, int start, int length) throws IOException {
                ByteBuffer buffer = ByteBuffer.wrap(bytes, start, length);
                int count = channel.read(buffer);
                while (count == 0 && length > 0) {
                    if (!await(readable, timeoutMilliseconds)) {
                        throw new SocketTimeoutException("Read timed out");
                    }
                    count = channel.read(buffer);
                }
                return count;
            }
        };
    }

    @Override
    protected OutputStream getOutputStream() {
        return new OutputStream() {
            @Override
            public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int start, int length) throws IOException {
                ByteBuffer buffer = ByteBuffer.wrap(bytes, start, length);
                channel.write(buffer);
                while (buffer.hasRemaining()) {
                    await(writable, 0);
                    channel.write(buffer);
                }
            }
        };
    }

    @Override
    protected void close() throws IOException {
        for (java.io.Closeable part : new java.io.Closeable[] {channel, readable, writable}) {
            if (part != null) {
                part.close();
            }
        }
    }

    @Override
    protected void shutdownInput() throws IOException {
        channel.shutdownInput();
    }

    @Override
    protected void shutdownOutput() throws IOException {
        channel.shutdownOutput();
    }

    /** Only the timeout means anything without TCP. */
    @Override
    public void setOption(int option, Object value) {
        if (option == SO_TIMEOUT) {
            timeoutMilliseconds = (Integer) value;
        }
    }

    @Override
    public Object getOption(int option) {
        switch (option) {
            case SO_TIMEOUT:
                return timeoutMilliseconds;
            case SO_SNDBUF:
            case SO_RCVBUF:
                return BUFFER_BYTES;
            case SO_BINDADDR:
                return InetAddress.getLoopbackAddress();
            default:
                return Boolean.FALSE;
        }
    }

    @Override
    protected int available() {
        return 0;
    }

    @Override
    protected void create(boolean isStream) {}

    @Override
    protected void bind(InetAddress host, int localPort) {}

    @Override
    protected void listen(int backlog) throws IOException {
        throw new SocketException("only a client's socket");
    }

    @Override
    protected void accept(SocketImpl client) throws IOException {
        throw new SocketException("only a client's socket");
    }

    @Override
    protected void sendUrgentData(int data) throws IOException {
        throw new SocketException("a Unix socket has no urgent data");
    }
}
