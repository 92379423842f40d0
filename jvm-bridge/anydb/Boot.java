package anydb;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/** The one class that anydb defines through JNI. It loads the others from the bundle that build.rs made. */
public final class Boot extends ClassLoader {
    private final Map<String, byte[]> classes = new HashMap<>();

    public Boot(byte[] bundle) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bundle));
        while (in.available() > 0) {
            String name = in.readUTF();
            byte[] code = new byte[in.readInt()];
            in.readFully(code);
            classes.put(name, code);
        }
        // The process's standard streams carry the protocol.
        System.setIn(new ByteArrayInputStream(new byte[0]));
        System.setOut(System.err);
    }

    public Object newDispatcher() throws ReflectiveOperationException {
        return loadClass("anydb.Dispatcher").getConstructor().newInstance();
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] code = classes.get(name);
        if (code == null) {
            throw new ClassNotFoundException(name);
        }
        return defineClass(name, code, 0, code.length);
    }
}
